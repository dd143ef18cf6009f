import os
import random
import re
import resource
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import CONFIGS, PROBLEMS, SANITIZED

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


def test_a_job_that_is_killed_at_any_moment_ends_with_the_right_digest(godwit):
    """GODWIT_KILLS=200 asks for more moments."""
    settings = {**SMALL, "time.steps": 40}
    whole = godwit.run(FLOW, settings=settings, out="whole")["digest"]
    moments = random.Random(2)
    for _ in range(int(os.environ.get("GODWIT_KILLS", 4))):
        shutil.rmtree(godwit.folder / "out", ignore_errors=True)
        job = godwit.start(*LATEST, ranks=moments.randint(1, 3), settings={
            **settings, "checkpoint.every": 1, "checkpoint.keep": 1, "output.snapshot_every": 2})
        wait_until((godwit.folder / "out/.lock").exists)
        ranks = ranks_of(job)
        time.sleep(moments.uniform(0, 0.1))
        subprocess.run(["kill", "-KILL", *map(str, ranks)], capture_output=True)
        job.communicate(timeout=120)
        assert "damaged" not in godwit(*LATEST, settings=settings).stdout
        assert godwit.report()["digest"] == whole
        assert godwit.diagnostics()[-1] == godwit.diagnostics("whole")[-1]


def test_of_two_jobs_with_one_folder_the_second_is_refused_and_harms_nothing(godwit):
    job = godwit.start(*LATEST, ranks=1, settings=ENDLESS)
    try:
        wait_until((godwit.folder / "out/diagnostics.csv").exists)
        assert "another run is writing" in godwit.error(CONFIGS / FLOW, ranks=1, settings=SMALL)
        os.kill(ranks_of(job)[0], signal.SIGUSR1)
        job.communicate(timeout=120)
    finally:
        job.terminate()
    check_stopped(godwit)


@pytest.mark.skipif(SANITIZED, reason="the sanitizer has reserved its memory already")
def test_a_rank_that_runs_out_of_memory_ends_the_job(godwit):
    # The clump is on its way to the second rank, which gets no more memory than it has.
    job = godwit.start(CONFIGS / "clump.yaml", settings={
        "balance.enabled": "false", "time.steps": 10**6, "output.dir": "out"})
    try:
        wait_until((godwit.folder / "out/diagnostics.csv").exists)
        for rank in ranks_of(job):
            pages = int(Path(f"/proc/{rank}/statm").read_text().split()[0])
            limit = pages * resource.getpagesize() + 20_000_000
            resource.prlimit(rank, resource.RLIMIT_AS, (limit, limit))
        log = job.communicate(timeout=120)[0]
    finally:
        job.terminate()
    assert job.returncode == 1
    assert re.search(r"error on rank 1: step \d+: out of memory: \d+ bytes for the particles", log)


@pytest.mark.parametrize("rank, fault", [
    (0, "fallocate 1"), (0, "pwrite 1"), (0, "pwrite 3"), (0, "fallocate 2"), (1, "pwrite 1"),
    (1, "pwrite 6"), (0, "fsync 1"), (1, "fsync 1"), (0, "fsync 2"), (0, "rename 1")])
def test_a_disk_that_fills_at_any_stage_of_a_write_loses_nothing(godwit, rank, fault):
    settings = {**SMALL, "checkpoint.every": 5, "checkpoint.keep": 1}
    godwit(*LATEST, settings={**settings, "time.steps": 5})
    launcher, _, _, *program = godwit.command(*LATEST, settings=settings)
    ranks = [["-n", "1", *program], ["-n", "1", *program]]
    ranks[rank][2:2] = ["env", f"LD_PRELOAD={os.environ['GODWIT_FAULTS']}", f"GODWIT_FAULT={fault}"]
    done = subprocess.run([launcher, *ranks[0], ":", *ranks[1]], cwd=godwit.folder, timeout=120,
                          stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert re.search(r"step_000010.h5 .* was not written: on rank \d, ", done.stderr)
    assert os.listdir(godwit.folder / "out/checkpoints") == ["step_000005.h5"]
    assert "Restarted at step 5" in godwit(*LATEST, ranks=1, settings={
        **settings, "time.steps": 5}).stdout


def test_a_table_that_cannot_grow_ends_the_job_with_rank_and_step(godwit):
    job = godwit.start(*LATEST, settings={**ENDLESS, "output.diagnostics_every": 1})
    try:
        wait_until((godwit.folder / "out/diagnostics.csv").exists)
        for rank in ranks_of(job):
            resource.prlimit(rank, resource.RLIMIT_FSIZE, (1000, 1000))
        log = job.communicate(timeout=120)[0]
    finally:
        job.terminate()
    assert job.returncode == 1
    assert re.search(r"error on rank 0: step \d+: cannot write out/diagnostics.csv: File too", log)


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
