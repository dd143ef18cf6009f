"""Writes a job script for each point that lacks runs, and a script that submits them."""

import json
import shlex
from pathlib import Path

from ..cli import InputError
from ..launch import Launcher
from ..outcome import LOG
from ..places import new_folder
from .cores import SLURM_CORES
from .plan import Plan, Point
from .spec import Study
from .store import ENDING, Store

GRACE = 10  # seconds from asking a run to end to killing it

JOB = """\
#!/bin/bash
{directives}

cd {working_folder} || exit 1
{setup}
if [[ $(sha256sum < {program}) != {program_hash}* ]]; then
  echo "The program has changed since this job was written; write the jobs again." >&2
  exit 1
fi

home={home}
home_in_yaml={home_in_yaml}
n=1
for _ in $(seq {runs}); do
  until mkdir "$home/run-$n" 2>/dev/null; do
    [[ -e $home/run-$n ]] || {{ echo "Cannot write to $home." >&2; exit 1; }}
    n=$((n + 1))
  done
  status=0
  timeout --kill-after={grace} {timeout} {command} \\
    --set "output.dir=\\"$home_in_yaml/run-$n\\"" </dev/null >"$home/run-$n/{log}" 2>&1 || status=$?
  printf '%s\\n' "$status" "$HOSTNAME" "${{{cores}:-}}" >"$home/run-$n/{ending}"
  ((status == 0)) || exit "$status"
done
"""

SUBMIT = """\
#!/bin/bash
# Submits each job, with any options that are given here. One that is refused stops no other.
cd "$(dirname "$0")" || exit 1
status=0
for job in r*.sbatch; do
  sbatch "$@" "$job" || status=1
done
exit "$status"
"""


def check_nodes(study: Study) -> None:
    cores = study.slurm.cores_per_node
    if cores and max(study.threads) > cores:
        raise InputError(f"threads: {max(study.threads)} is more than slurm.cores_per_node")


def directives(study: Study, point: Point, runs: int) -> str:
    minutes = 2 + runs * (study.timeout + GRACE) // 60
    options = {"job-name": f"godwit-{point.name}", "output": f"{point.name}-%j.out",
               "ntasks": str(point.ranks), "cpus-per-task": str(point.threads),
               "time": str(minutes)}
    if cores := study.slurm.cores_per_node:
        options["nodes"] = str(-(-point.ranks // (cores // point.threads)))
    return "\n".join(
        f"#SBATCH --{name}" + ("" if value.lower() == "true" else f"={shlex.quote(value)}")
        for name, value in (options | study.slurm.options).items() if value.lower() != "false")


def write_jobs(study: Study, plan: Plan, store: Store, program: Path,
               launcher: Launcher) -> Path | None:
    """Returns the script that submits them, unless nothing is left to run."""
    to_do = [(point, runs) for point in plan.points if (runs := store.runs_to_do(plan, point))]
    if not to_do:
        return None
    folder = new_folder(store.folder, "jobs")
    scripts = {"submit": SUBMIT}
    for point, runs in to_do:
        home = str(store.home(point))
        scripts[f"{point.name}.sbatch"] = JOB.format(
            directives=directives(study, point, runs), setup="\n".join(study.slurm.setup),
            working_folder=shlex.quote(str(Path.cwd())), program=shlex.quote(str(program)),
            program_hash=plan.program_hash, home=shlex.quote(home),
            home_in_yaml=shlex.quote(json.dumps(home, ensure_ascii=False)[1:-1]),
            command=shlex.join(store.command(point, program, launcher)), runs=runs, grace=GRACE,
            timeout=study.timeout, log=LOG, cores=SLURM_CORES, ending=ENDING)
    for name, text in scripts.items():
        (folder / name).write_text(text, encoding="utf-8", errors="surrogateescape")
        (folder / name).chmod(0o755)
    print(f"Wrote {len(to_do)} job scripts to {folder}.")
    return folder / "submit"
