import contextlib
import os
import random
import re
import resource
import shlex
import shutil
import signal
import time
from pathlib import Path

import pytest
import yaml
from conftest import CONFIGS, ON_GPU, PROBLEMS, SANITIZED, with_fault

FLOW, FLOW_SETTINGS = PROBLEMS["flow"]
SMALL = {**FLOW_SETTINGS, "domain.boundary": "periodic", "output.dir": "out"}
ENDLESS = {**SMALL, "time.steps": 10**9}
LATEST = (CONFIGS / FLOW, "--restart", "latest")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def ranks_of(job):
    """The process ids. Launchers differ in which session and parent they give a rank."""
    program = os.path.realpath(os.environ["GODWIT"])
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if (os.readlink(folder / "exe") == program
                    and job.mark in (folder / "environ").read_bytes().split(b"\0")):
                found.append(int(folder.name))
        except OSError:
            pass  # It has just ended, or is another user's.
    return sorted(found)


def has_ended(pid):
    """Whether all its threads have, and so have closed its files."""
    try:
        return all((task / "stat").read_text().rpartition(") ")[2][0] in "ZX"
                   for task in Path(f"/proc/{pid}/task").iterdir())
    except OSError:  # It, or one of its threads, has just gone.
        return not Path(f"/proc/{pid}").exists()


def kill(ranks):
    """A rank that is syncing a file dies, and lets go of its lock, only afterwards."""
    for pid in ranks:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    wait_until(lambda: all(map(has_ended, ranks)))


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
            kill(ranks_of(job))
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
        kill(ranks)
        job.communicate(timeout=120)
        assert "damaged" not in godwit(*LATEST, settings=settings).stdout
        assert godwit.report()["digest"] == whole
        assert godwit.report()["timed_steps"] >= 40 - 3 * godwit.report()["jobs"]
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
@pytest.mark.skipif(ON_GPU, reason="the limit would hit the device's driver, not its memory")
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
    (1, "spoil 6"), (0, "fsync 1"), (1, "fsync 1"), (0, "fsync 2"), (0, "rename 1")])
def test_a_disk_that_fills_at_any_stage_of_a_write_loses_nothing(godwit, rank, fault):
    settings = {**SMALL, "checkpoint.every": 5, "checkpoint.keep": 1}
    godwit(*LATEST, settings={**settings, "time.steps": 5})
    done = godwit(*LATEST, settings=settings, wrapper=with_fault(f"{rank} {fault}"), status=1)
    assert re.search(r"step_000010.h5 .* was not written: on rank \d, ", done.stderr)
    assert os.listdir(godwit.folder / "out/checkpoints") == ["step_000005.h5"]
    assert "Restarted at step 5" in godwit(*LATEST, ranks=1, settings={
        **settings, "time.steps": 5}).stdout


def test_a_table_that_cannot_grow_ends_the_job_with_rank_and_step(godwit):
    job = godwit.start(*LATEST, settings={**ENDLESS, "output.diagnostics_every": 1})
    try:
        wait_until((godwit.folder / "out/diagnostics.csv").exists)
        for rank in ranks_of(job):
            with contextlib.suppress(ProcessLookupError):  # The first rank may have ended the job.
                resource.prlimit(rank, resource.RLIMIT_FSIZE, (1000, 1000))
        log = job.communicate(timeout=120)[0]
    finally:
        job.terminate()
    assert job.returncode == 1
    assert re.search(r"error on rank 0: step \d+: cannot write out/diagnostics.csv: File too", log)


@pytest.mark.parametrize("fault", ["none", "0 reserve 1"], ids=["fallocate", "no fallocate"])
def test_a_full_disk_ends_the_job_and_leaves_the_earlier_checkpoints(godwit, fault):
    (godwit.folder / "disk").mkdir()
    command = shlex.join(godwit.command(CONFIGS / FLOW, ranks=3, settings={
        **SMALL, "output.dir": "disk/out", "checkpoint.every": 5, "checkpoint.keep": 9},
        wrapper=with_fault(fault)))
    done = godwit.with_mounts("mount -t tmpfs -o size=1150k none disk",
                              f"{command}; status=$?; cp -r disk/out .; exit $status")
    assert done.returncode == 1
    assert done.stderr.count("No space left on device") == 1
    assert "step_000015.h5" in done.stderr
    assert sorted(os.listdir(godwit.folder / "out/checkpoints")) == ["step_000005.h5",
                                                                     "step_000010.h5"]
    check_goes_on_as_unbroken(godwit, 10)


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="the kernel does not count writes")
def test_without_fallocate_no_rank_touches_every_block(godwit):
    (godwit.folder / "disk").mkdir()
    command = shlex.join(godwit.command(
        CONFIGS / "drift.yaml", ranks=1,
        wrapper=["sh", "-c", '"$@" && cat /proc/$$/io', "sh"],
        settings={"particles.count": 500_000, "time.steps": 0, "checkpoint.every": 1,
                  "output.dir": "disk/out"}))
    done = godwit.with_mounts("mount -t ramfs none disk", command)  # It has no fallocate.
    assert done.returncode == 0, done.stderr
    blocks = 500_000 * 7 * 8 / 4096
    assert int(re.search(r"syscw: (\d+)", done.stdout)[1]) < blocks / 4


def record_of(godwit):
    return yaml.safe_load((godwit.folder / "out/jobs.yaml").read_text())


def change_record(godwit, **changes):
    (godwit.folder / "out/jobs.yaml").write_text(yaml.safe_dump({**record_of(godwit), **changes}))


def test_the_next_job_goes_by_the_measured_time_of_a_checkpoint(godwit):
    settings = {**SMALL, "time.wall_limit": "1-00", "checkpoint.every": 1000}
    godwit(*LATEST, settings=settings)
    assert record_of(godwit)["checkpoint_seconds"] >= godwit.report()["outside_steps"][
        "checkpoints"] > 0
    change_record(godwit, checkpoint_seconds=50_000)
    godwit(*LATEST, settings={**settings, "time.steps": 50})
    assert godwit.report()["step"] == 27
    godwit(*LATEST, settings={**settings, "time.steps": 50})
    assert godwit.report()["finished"]


def test_no_guess_at_the_time_of_a_checkpoint_stops_a_job_at_once(godwit):
    # A job whose last checkpoint fails leaves the next one with the most cautious guess there is.
    godwit(*LATEST, settings={**ENDLESS, "time.wall_limit": 0.001}, status=1,
           wrapper=with_fault("0 rename 1"))
    assert record_of(godwit)["stopping"]
    godwit(*LATEST, settings={**SMALL, "time.wall_limit": "30:00"})
    assert godwit.report()["finished"]


def test_the_report_covers_a_job_that_failed_up_to_its_last_checkpoint(godwit):
    settings = {**SMALL, "checkpoint.every": 10, "balance.enabled": "false"}
    whole = godwit.run(FLOW, settings=settings, out="whole")
    godwit(*LATEST, settings=settings, wrapper=with_fault("0 rename 2"), status=1)
    assert "Restarted at step 10" in godwit(*LATEST, settings=settings).stdout
    report = godwit.report()
    assert (report["jobs"], report["timed_steps"]) == (2, 25 - 2 * 3)
    for key in ("migrated_fraction", "bytes_per_step", "messages_per_step", "worst_imbalance"):
        assert report[key] == whole[key] > 0


@contextlib.contextmanager
def running(godwit, **options):
    """An endless job that is taking steps."""
    job = godwit.start(*LATEST, **options)
    try:
        table = godwit.folder / "out/diagnostics.csv"
        wait_until(lambda: table.exists() and table.read_text().count("\n") > 1)
        yield job
    finally:
        job.terminate()


def test_a_run_whose_folder_is_removed_writes_it_again(godwit):
    with running(godwit, settings=ENDLESS) as job:
        shutil.rmtree(godwit.folder / "out")
        os.kill(ranks_of(job)[0], signal.SIGUSR1)
        log = job.communicate(timeout=120)[0]
    assert job.returncode == 0 and "out was removed" in log and log.endswith("\nPASSED\n"), log
    check_stopped(godwit)


def test_without_locks_a_run_that_has_lost_its_folder_writes_no_more_to_it(godwit):
    options = {"ranks": 1, "wrapper": with_fault("0 lock 1")}
    with running(godwit, settings=ENDLESS, **options) as job:
        report = godwit.run(FLOW, settings=SMALL, **options)
        os.kill(ranks_of(job)[0], signal.SIGUSR1)
        log = job.communicate(timeout=120)[0]
    assert job.returncode == 1 and "another run has taken over out" in log
    assert (godwit.report(), godwit.steps("out/checkpoints")) == (report, [])
    assert godwit.diagnostics()[-1]["step"] == "25"


def test_two_jobs_cannot_link_to_one_folder_of_checkpoints(godwit):
    (godwit.folder / "scratch").mkdir()
    for out in ("out", "other"):
        (godwit.folder / out).mkdir()
        (godwit.folder / out / "checkpoints").symlink_to("../scratch")
    with running(godwit, ranks=1, settings=ENDLESS) as job:
        assert "another run is writing to other/checkpoints" in godwit.error(
            CONFIGS / FLOW, ranks=1, settings={**SMALL, "output.dir": "other"})
        kill(ranks_of(job))
        job.communicate(timeout=120)
