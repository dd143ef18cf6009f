"""What a large machine would feel: a rank's requests to a file, and the ranks that it sends to."""
import math
import os
from collections import Counter
from pathlib import Path

import h5py
import numpy as np

LIBRARY = Path(os.environ["GODWIT_FAULTS"]).with_name("libgodwit_access_log.so")
LOGGED = ["env", f"LD_PRELOAD={LIBRARY}", "GODWIT_ACCESS_LOG=access."]
# The fewest on which the bound is less than all. 256 take minutes on two cores.
RANKS = int(os.environ.get("GODWIT_SCALE_RANKS", 20))


def take_log(godwit, ranks, kind):
    """For each rank, the words of its lines of one kind."""
    paths = [godwit.folder / f"access.{rank}" for rank in range(ranks)]
    lines = [path.read_text().splitlines() if path.exists() else [] for path in paths]
    return [[line.split(" ", 3)[1:] for line in own if line.startswith(kind)] for own in lines]


def check_reads(godwit, ranks, path, passes=1, requests=1):
    """Each rank has read its share of each dataset in so many requests, and no metadata."""
    extents = []
    with h5py.File(godwit.folder / path) as file:
        file["data"].visititems(lambda name, item: extents.append(
            (item.id.get_offset(), item.nbytes))
            if isinstance(item, h5py.Dataset) and "Patches" not in name else None)
    share = sum(size for _, size in extents) / ranks
    for rank, log in enumerate(take_log(godwit, ranks, "read")):
        reads = [(int(at), int(size)) for at, size, name in log if name.endswith(path)]
        data = Counter(start for at, size in reads for start, length in extents
                       if start <= at and at + size <= start + length)
        assert 0 < max(data.values()) <= passes * requests
        assert sum(size for _, size in reads) <= 1.2 * passes * share
        others = len(reads) - sum(data.values())
        assert 0 < others <= 4 * len(extents) if rank == 0 else others == 0


def test_a_rank_reads_its_share_in_few_requests_and_only_one_reads_metadata(godwit):
    # Blocks of 32 cells along x, which have a row in the file for each y and z.
    settings = {"domain.cells": [96, 32, 32], "particles.count": 100_000, "time.steps": 1,
                "particles.distribution": "gaussian", "particles.sigma": [0.2] * 3,
                "checkpoint.every": 1}
    digest = godwit.run("vortex.yaml", settings=settings, ranks=2, out="a")["digest"]
    path = "a/checkpoints/step_000001.h5"
    restarted = godwit.run("vortex.yaml", "--restart", path, settings=settings, ranks=3, out="b",
                           wrapper=LOGGED)
    assert restarted["digest"] == digest
    check_reads(godwit, 3, path)
    assert digest in godwit("digest", path, ranks=3, wrapper=LOGGED).stdout
    check_reads(godwit, 3, path)
    (godwit.folder / "copy.h5").write_bytes((godwit.folder / path).read_bytes())
    godwit("compare", path, "copy.h5", ranks=3, wrapper=LOGGED)
    check_reads(godwit, 3, path)
    check_reads(godwit, 3, "copy.h5")


def write_particles(path, ids, position, velocity):
    with h5py.File(path, "w") as file:
        file.attrs.update(openPMD="1.1.0", basePath="/data/%T/", particlesPath="particles/")
        species = file.create_group("data/0/particles/particles")
        species["id"] = ids
        for d, axis in enumerate("xyz"):
            species[f"position/{axis}"] = position[d]
            species[f"velocity/{axis}"] = velocity[d]


def start_config(godwit, more=""):
    path = godwit.folder / "run.yaml"
    path.write_text("model: drift\ndomain: {cells: [32, 32, 32]}\ntime: {steps: 0}\n"
                    "particles: {file: start.h5}\n" + more)
    return path


def test_a_long_share_is_read_in_several_requests_and_matched_in_any_order(godwit):
    count = 2 * (2**18 + 1000) + 1
    random = np.random.default_rng(1)
    ids = random.permutation(count).astype("u8") * np.uint64(2**40 + 1)
    position, velocity = random.random((2, 3, count)) ** 4 * 32
    write_particles(godwit.folder / "start.h5", ids, position, velocity)
    config = start_config(godwit, "checkpoint: {every: 1}\n")
    digest = godwit.run(config, wrapper=LOGGED)["digest"]
    # To check it, to load it, and for drift's final check.
    check_reads(godwit, 2, "start.h5", passes=3, requests=2)
    assert godwit.run(config, "--restart", "out/checkpoints/step_000000.h5",
                      out="again")["digest"] == digest

    order = random.permutation(count)
    velocity[1, [5, -5]] += [1, 2]
    write_particles(godwit.folder / "other.h5", ids[order], position[:, order], velocity[:, order])
    lines = godwit("compare", "start.h5", "other.h5", wrapper=LOGGED, status=1).stdout.splitlines()
    assert lines[0].endswith("identical") and lines[1].endswith(f"at id {ids[-5]}  DIFFERS")
    check_reads(godwit, 2, "other.h5", requests=2)


def test_a_rank_has_few_partners_whatever_the_order_of_a_file(godwit):
    def check_partners():
        sent = [{int(to) for to, in log} - {rank}
                for rank, log in enumerate(take_log(godwit, RANKS, "send"))]
        partners = [own | {other for other in range(RANKS) if rank in sent[other]}
                    for rank, own in enumerate(sent)]
        hops = range(math.ceil(math.log2(RANKS) / 3))
        bound = 2 * sum(digit * 8**hop < RANKS for hop in hops for digit in range(1, 8))
        most = max(map(len, partners))
        print(f"{RANKS} ranks: {most} partners at most")
        assert 0 < most <= bound < RANKS - 1
        assert not any(take_log(godwit, RANKS, "graph"))

    count = 8 * RANKS**2
    random = np.random.default_rng(2)
    position, velocity = random.random((2, 3, count)) * 32
    write_particles(godwit.folder / "start.h5", random.permutation(count), position, velocity)
    config = start_config(godwit, "checkpoint: {every: 1}\nbalance: {enabled: false}\n")
    tracked = {"output.track": list(range(8 * RANKS))}
    digest = godwit.run(config, ranks=1, settings=tracked, out="one")["digest"]
    checkpoint = "one/checkpoints/step_000000.h5"

    for out, arguments in (("start", []), ("restart", ["--restart", checkpoint])):
        report = godwit.run(config, *arguments, ranks=RANKS, settings=tracked, out=out,
                            wrapper=LOGGED)
        check_partners()
        assert report["digest"] == digest
        assert godwit.diagnostics(out, "tracks.csv") == godwit.diagnostics("one", "tracks.csv")
    godwit("compare", checkpoint, "start/checkpoints/step_000000.h5", ranks=RANKS, wrapper=LOGGED)
    check_partners()
