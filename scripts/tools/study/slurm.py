"""Writes a job script for each point that lacks runs, and submits those scripts."""

import json
import os
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from ..cli import InputError
from ..outcome import LOG
from ..places import new_folder
from .bench import BENCH_CSV
from .cores import SLURM_CORES
from .jobs import CLUSTER, COMPLETED, RECORD, to_submit
from .plan import Plan, Point
from .spec import Study
from .store import ENDING, Store, read_plan, write_plan, write_whole

GRACE = 10  # seconds from asking a run to end to killing it
SRUN = "srun --mpi=pmix --kill-on-bad-exit -c {threads}"
# sbatch refuses --threads-per-core together with any of these.
OTHER_THREAD_OPTIONS = {"hint", "ntasks-per-core", "extra-node-info"}

JOB = """\
#!/bin/bash
{directives}

godwit_record={home}/{record}
readlink /proc/$$/fd/2 >"$godwit_record"

cd {working_folder} || exit 1
{setup}
if [[ $(sha256sum < {program}) != {program_hash}* ]]; then
  echo "The program has changed since this job was written; write the jobs again." >&2
  exit 1
fi

home={home}
home_in_yaml={home_in_yaml}
n=1
for _ in $(seq "${{GODWIT_RUNS:-{runs}}}"); do
  until mkdir "$home/run-$n" 2>/dev/null; do
    [[ -e $home/run-$n ]] || {{ echo "Cannot write to $home." >&2; exit 1; }}
    n=$((n + 1))
  done
  echo "run-$n" >>"$godwit_record"
  status=0
  timeout --kill-after={grace} {timeout} {command} \\
    {output} </dev/null >"$home/run-$n/{log}" 2>&1 || status=$?
  printf '%s\\n' "$status" "$HOSTNAME" "${{{cores}:-}}" >"$home/run-$n/{ending}"
  ((status == 0)) || exit "$status"
done
echo {completed} >>"$godwit_record"
"""

RUN_OUTPUT = r'''--set "output.dir=\"$home_in_yaml/run-$n\""'''
BENCH_OUTPUT = f'--csv="$home/run-$n/{BENCH_CSV}"'

SUBMIT = """\
#!/bin/bash
# Submits the job of each point that lacks runs and is not in the queue. Options go to sbatch.
exec {study_tool} "$(dirname "$(realpath "$0")")" --submit "$@"
"""


def check_nodes(study: Study) -> None:
    cores = study.slurm.cores_per_node
    if cores and max(study.threads) > cores:
        raise InputError(f"threads: {max(study.threads)} is more than slurm.cores_per_node")
    nodes = study.nodes or min(map(int, study.setups.get("nodes", ())), default=None)
    if per_node := study.ranks_per_node or nodes and max(study.ranks) // nodes:
        if "ntasks-per-node" in study.slurm.options:
            raise InputError("slurm.options.ntasks-per-node: is already set, by the key nodes")
        if cores and per_node * max(study.threads) > cores:
            raise InputError(f"nodes: {per_node} ranks x {max(study.threads)} threads on a node "
                             "are more than slurm.cores_per_node")


def directives(study: Study, point: Point, runs: int) -> str:
    minutes = 2 + runs * (study.timeout + GRACE) // 60
    options = {"job-name": f"godwit-{point.name}", "output": f"{point.name}-%j.out",
               "ntasks": str(point.ranks), "cpus-per-task": str(point.threads),
               "time": str(minutes)}
    if not OTHER_THREAD_OPTIONS & study.slurm.options.keys():
        options["threads-per-core"] = "1"  # Slurm's CPUs are otherwise hardware threads.
    if point.nodes:
        options |= {"nodes": str(point.nodes), "ntasks-per-node": str(point.ranks // point.nodes)}
    elif cores := study.slurm.cores_per_node:
        options["nodes"] = str(-(-point.ranks // (cores // point.threads)))
    return "\n".join(
        f"#SBATCH --{name}" + ("" if value.lower() == "true" else f"={shlex.quote(value)}")
        for name, value in (options | study.slurm.options).items() if value.lower() != "false")


def write_jobs(study: Study, plan: Plan, store: Store, to_do: list[tuple[Point, int]]) -> Path:
    """Returns the script that submits them."""
    folder = new_folder(store.folder, "jobs")
    write_plan(folder, replace(plan, points=[point for point, _ in to_do]))
    study_tool = shlex.join([sys.executable, os.path.realpath(sys.argv[0])])
    scripts = {"submit": SUBMIT.format(study_tool=study_tool)}
    for point, runs in to_do:
        home = str(store.home(point))
        scripts[f"{point.name}.sbatch"] = JOB.format(
            directives=directives(study, point, runs), setup="\n".join(study.slurm.setup),
            working_folder=shlex.quote(str(Path.cwd())), program=shlex.quote(point.program),
            program_hash=point.program_hash, home=shlex.quote(home),
            home_in_yaml=shlex.quote(json.dumps(home, ensure_ascii=False)[1:-1]),
            command=shlex.join(store.command(point)), runs=runs, grace=GRACE,
            output=BENCH_OUTPUT * point.writes_csv if point.bench else RUN_OUTPUT,
            timeout=study.timeout, log=LOG, cores=SLURM_CORES, ending=ENDING,
            record=RECORD.format("${SLURM_JOB_ID:-0}"), completed=COMPLETED)
    for name, text in scripts.items():
        (folder / name).write_text(text, encoding="utf-8", errors="surrogateescape")
        (folder / name).chmod(0o755)
    print(f"Wrote {len(to_do)} job scripts to {folder}.")
    return folder / "submit"


def submit(folder: Path, options: list[str]) -> int:
    """Submits the jobs in a folder that are still needed. One that is refused stops no other."""
    plan = read_plan(folder)
    if plan is None:
        raise InputError(f"{folder} holds no jobs of a study")
    store, status = Store(folder.parent), 0
    with store.locked():
        to_do, _ = to_submit(plan, store)
        for point, runs in to_do:
            done = subprocess.run(["sbatch", "--parsable", *options, f"{point.name}.sbatch"],
                                  cwd=folder, env=os.environ | {"GODWIT_RUNS": str(runs)},
                                  stdout=subprocess.PIPE, text=True)
            # A job that fails under --wait has a number too, and --test-only gives none.
            if job := re.search(r"^(\d+)(?:;(.+))?$", done.stdout, re.M):
                # The job may have started, and written its record, already.
                (store.home(point) / RECORD.format(job[1])).open("a").close()
                if job[2]:
                    write_whole(store.home(point) / CLUSTER, job[2])
                print(f"{point.label}: submitted as job {job[1]}", flush=True)
            if done.returncode != 0:
                print(f"{point.label}: sbatch ended with status {done.returncode}", flush=True)
                status = 1
    if not to_do:
        print("Nothing was submitted: each point has its runs, or a job in the queue.")
    return status
