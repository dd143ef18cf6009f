"""Runs a plan from this process, one run at a time."""

import socket
import time
from datetime import timedelta
from pathlib import Path

from ..launch import Launcher, execute, set_options
from ..outcome import LOG
from ..places import new_folder
from .cores import available_cores
from .plan import Plan
from .store import ENDING, Store, read_run, write_whole


def run_plan(plan: Plan, store: Store, program: Path, launcher: Launcher, timeout: int) -> None:
    to_do = {point.name: store.runs_to_do(plan, point) for point in plan.points}
    # Points take turns, so that noise which lasts a while hits them alike.
    queue = [point for turn in range(plan.repeats, 0, -1)
             for point in plan.points if to_do[point.name] >= turn]
    total = plan.repeats * len(plan.points)
    print(f"{len(plan.points)} points, {total} runs, {total - len(queue)} done before", flush=True)
    started, made = time.monotonic(), 0
    while queue:
        point = queue.pop(0)
        print(f"[{total - len(queue)}/{total}] {point.label}: ", end="", flush=True)
        folder = new_folder(store.home(point), "run")
        status = execute([*store.command(point, program, launcher),
                          *set_options({"output.dir": str(folder)})], folder / LOG, timeout)
        write_whole(folder / ENDING, f"{status}\n{socket.gethostname()}\n{available_cores()}\n")
        run = read_run(point, folder)
        made += 1
        if run and not run.fault:
            left = timedelta(seconds=round((time.monotonic() - started) / made * len(queue)))
            print(f"{1e3 * run.seconds_per_step:.4g} ms a step; about {left} left", flush=True)
        else:
            print("FAILED", run.fault if run else "", flush=True)
            queue = [other for other in queue if other is not point]
