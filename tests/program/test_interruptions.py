import os
import random
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import CONFIGS, PROBLEMS

FLOW, FLOW_SETTINGS = PROBLEMS["flow"]
SMALL = {**FLOW_SETTINGS, "domain.boundary": "periodic", "output.dir": "out"}
ENDLESS = {**SMALL, "time.steps": 10**9}
LATEST = (CONFIGS / FLOW, "--restart", "latest")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def processes_of(job):
    """The job's processes, and the name of each one's program."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if os.getsid(int(folder.name)) == job.pid:
                found[int(folder.name)] = os.readlink(folder / "exe")
        except OSError:
            pass  # It has just ended.
    return found


def ranks_of(job):
    program = os.path.realpath(os.environ["GODWIT"])
    return sorted(pid for pid, name in processes_of(job).items() if name == program)


def check_goes_on_as_unbroken(godwit, step):
    settings = {**SMALL, "time.steps": step + 7}
    assert "Restarted at step" in godwit(*LATEST, ranks=1, settings=settings).stdout
    assert godwit.report()["digest"] == godwit.run(FLOW, settings=settings, out="whole")["digest"]
    assert godwit.diagnostics() == godwit.diagnostics("whole")


def check_stopped(godwit):
    report = godwit.report()
    assert (report["finished"], report["verdict"]) == (False, "PASSED")
    assert godwit.steps("out/checkpoints") == [report["step"]]
    assert godwit.diagnostics()[-1]["step"] == str(report["step"])
    check_goes_on_as_unbroken(godwit, report["step"])


@pytest.mark.parametrize("stop", [signal.SIGUSR1, signal.SIGTERM])
def test_a_signal_to_one_slow_rank_stops_all_at_one_step(godwit, stop):
    job = godwit.start(*LATEST, ranks=3, settings=ENDLESS)
    try:
        wait_until((godwit.folder / "out/diagnostics.csv").exists)
        rank = ranks_of(job)[-1]
        os.kill(rank, signal.SIGSTOP)
        time.sleep(0.2)
        os.kill(rank, stop)
        os.kill(rank, signal.SIGCONT)
        log = job.communicate(timeout=120)[0]
    finally:
        job.terminate()
    assert job.returncode == 0, log
    check_stopped(godwit)


def test_a_wall_limit_stops_the_run(godwit):
    godwit(*LATEST, settings={**ENDLESS, "time.wall_limit": '"00:00:01.5"'})
    check_stopped(godwit)


def test_a_kill_while_checkpointing_loses_nothing(godwit):
    moments = random.Random(1)
    for ranks in (2, 3, 1, 2, 3, 2):
        reached = max(godwit.steps("out/checkpoints"), default=0)
        job = godwit.start(*LATEST, ranks=ranks,
                           settings={**ENDLESS, "checkpoint.every": 1, "checkpoint.keep": 1})
        try:
            wait_until(lambda: max(godwit.steps("out/checkpoints"), default=0) > reached)
            time.sleep(moments.uniform(0, 0.05))
        finally:
            for pid in ranks_of(job):
                subprocess.run(["kill", "-KILL", str(pid)], capture_output=True)
            job.terminate()
        assert "damaged" not in job.communicate(timeout=120)[0]
    check_goes_on_as_unbroken(godwit, max(godwit.steps("out/checkpoints")))


def test_a_full_disk_ends_the_job_and_leaves_the_earlier_checkpoints(godwit):
    (godwit.folder / "disk").mkdir()
    mount = "mount -t tmpfs -o size=1150k none disk"

    def in_private_mounts(script):
        return subprocess.run(["unshare", "--map-root-user", "--mount", "sh", "-c", script],
                              cwd=godwit.folder, capture_output=True, text=True, timeout=120,
                              env={**os.environ, "OMPI_ALLOW_RUN_AS_ROOT": "1",
                                   "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"})

    if in_private_mounts(mount).returncode != 0:
        pytest.skip("this system does not let a test mount a small disk")
    command = shlex.join(godwit.command(CONFIGS / FLOW, ranks=3, settings={
        **SMALL, "output.dir": "disk/out", "checkpoint.every": 5, "checkpoint.keep": 9}))
    done = in_private_mounts(f"{mount}; {command}; status=$?; cp -r disk/out .; exit $status")
    assert done.returncode == 1
    assert done.stderr.count("No space left on device") == 1
    assert "step_000015.h5" in done.stderr
    assert sorted(os.listdir(godwit.folder / "out/checkpoints")) == ["step_000005.h5",
                                                                     "step_000010.h5"]
    check_goes_on_as_unbroken(godwit, 10)
