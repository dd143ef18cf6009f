"""Times Godwit beside its peers and its floors. Run it on otherwise idle cores."""

import argparse
import tempfile
from pathlib import Path

import background
import balance
import drift
import files
import flow
import growth
import md
import plasma
import prk
import shapes
from harness import ROOT, Harness

SUITES = [(list(drift.CASES), drift.run), (list(prk.CASES), prk.run), (list(flow.CASES), flow.run),
          (list(plasma.CASES), plasma.run), (list(md.CASES), md.run),
          (["setup", "tenfold"], growth.run),
          (["balance"], balance.run), (list(files.CASES), files.run),
          (["background"], background.run), (["shapes"], shapes.run)]


def main() -> None:
    known = [name for names, _ in SUITES for name in names]
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(known)} (all)")
    parser.add_argument("-n", "--ranks", type=int, default=2, help="MPI ranks (2)")
    parser.add_argument("--repeats", type=int, default=3, help="rounds of each case (3)")
    parser.add_argument("--godwit", type=Path, default=ROOT / "build/release/godwit",
                        help="the program to time (the release build)")
    parser.add_argument("--prk", type=Path, help="the PRK's own MPI1/PIC-static program, as a peer")
    parser.add_argument("--md-bench", type=Path,
                        help="MD-Bench's program, built for cluster pairs and MPI, as a peer")
    arguments = parser.parse_args()
    for name in arguments.cases:
        if name not in known:
            parser.error(f"there is no case {name!r}; the cases are {', '.join(known)}")
    if arguments.ranks < 1 or arguments.repeats < 1:
        parser.error("--ranks and --repeats must be at least 1")

    # Not in /tmp, which may be held in memory.
    with tempfile.TemporaryDirectory(prefix="benchmark-", dir=".") as scratch:
        harness = Harness(arguments.godwit.resolve(), arguments.ranks, arguments.repeats,
                          Path(scratch).resolve(), arguments.prk and arguments.prk.resolve(),
                          arguments.md_bench and arguments.md_bench.resolve())
        for names, run in SUITES:
            if chosen := [name for name in names if name in (arguments.cases or known)]:
                run(harness, chosen)


if __name__ == "__main__":
    main()
