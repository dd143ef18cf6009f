"""Runs a plan from this process, one run at a time."""

import socket
import time
from datetime import timedelta

from ..launch import execute, set_options
from ..outcome import LOG
from ..places import new_folder
from .bench import BENCH_CSV
from .cores import available_cores
from .plan import Plan
from .store import ENDING, Store, read_run, write_whole
from .words import counted


def run_plan(plan: Plan, store: Store, timeout: int) -> None:
    to_do = {point.name: store.runs_to_do(plan, point) for point in plan.points}
    # Points take turns, so that noise which lasts a while hits them alike.
    queue = [point for turn in range(plan.repeats, 0, -1)
             for point in plan.points if to_do[point.name] >= turn]
    total = plan.repeats * len(plan.points)
    print(f"{counted(len(plan.points), 'point')}, {counted(total, 'run')}, "
          f"{total - len(queue)} done before", flush=True)
    started, made = time.monotonic(), 0
    while queue:
        point = queue.pop(0)
        print(f"[{total - len(queue)}/{total}] {point.label}: ", end="", flush=True)
        folder = new_folder(store.home(point), "run")
        output = ([f"--csv={folder / BENCH_CSV}"] * point.writes_csv if point.bench
                  else set_options({"output.dir": str(folder)}))
        status = execute([*store.command(point), *output], folder / LOG, timeout)
        cores = available_cores(point.nodes or 1)
        write_whole(folder / ENDING, f"{status}\n{socket.gethostname()}\n{cores}\n")
        run = read_run(point, folder)
        made += 1
        if run and not run.fault:
            left = timedelta(seconds=round((time.monotonic() - started) / made * len(queue)))
            result = "done" if point.bench else f"{1e3 * run.seconds_per_step:.4g} ms a step"
            print(f"{result}; about {left} left", flush=True)
        else:
            print("FAILED", run.fault if run else "", flush=True)
            queue = [other for other in queue if other is not point]
