"""Files that are written while steps go on. test_interruptions.py kills and starves them too."""

import collections
import contextlib
import os
import re
import shlex
import signal
import time

import h5py
import numpy as np
import pytest
from conftest import CONFIGS, ON_GPU, PROBLEMS, with_fault
from test_interruptions import (ENDLESS, FLOW, LATEST, SMALL, check_goes_on_as_unbroken, kill,
                                ranks_of, wait_until)


def datasets(path):
    found = {}
    with h5py.File(path) as file:
        file.visititems(lambda name, item: found.update({name: item[()]})
                        if isinstance(item, h5py.Dataset) else None)
        return {**found, "digest": file.attrs.get("godwitDigest")}


@pytest.mark.parametrize("model, stride", [("flow", 3), ("plasma", 1), ("md", 1)])
def test_files_are_the_same_as_those_that_steps_wait_for(godwit, model, stride):
    config, settings = PROBLEMS[model]
    for choice in ("auto", "off"):
        report = godwit.run(config, ranks=3, out=choice, settings={
            **settings, "time.steps": 13, "output.snapshot_every": 4, "output.id_stride": stride,
            "checkpoint.every": 6, "checkpoint.keep": 3, "balance.enabled": "false",
            "output.background": choice})
        assert (report["outside_steps"]["copying"] > 0) == (choice == "auto")
    for folder, steps in [("snapshots", [0, 4, 8, 12, 13]), ("checkpoints", [6, 12, 13])]:
        assert godwit.steps(f"auto/{folder}") == steps
        for step in steps:
            first, second = (datasets(godwit.folder / choice / folder / f"step_{step:06}.h5")
                             for choice in ("auto", "off"))
            assert first.keys() == second.keys() and first.pop("digest") == second["digest"]
            # Particles arrive in no fixed order.
            for name in first:
                pair = [values[name] for values in (first, second)]
                assert np.array_equal(*(pair if "meshes" in name else np.sort(pair, axis=1)))


@contextlib.contextmanager
def stalled(godwit, settings, step):
    """A job that has gone past a step while its second rank's disk takes no write."""
    (godwit.folder / "stall").touch()
    table = godwit.folder / "out/diagnostics.csv"
    job = godwit.start(*LATEST, wrapper=with_fault("1 stall 1"), settings={**ENDLESS, **settings})
    try:
        wait_until(lambda: table.exists() and f"\n{step}," in table.read_text())
        yield job
    finally:
        kill(ranks_of(job))
        job.terminate()


def test_steps_go_on_while_the_disk_stalls_and_a_stop_waits_for_it(godwit):
    with stalled(godwit, {"output.snapshot_every": 10**9}, step=50) as job:
        os.kill(ranks_of(job)[0], signal.SIGUSR1)
        time.sleep(0.3)
        assert job.poll() is None and godwit.steps("out/snapshots") == []
        (godwit.folder / "stall").unlink()
        log = job.communicate(timeout=120)[0]
    assert job.returncode == 0, log
    assert godwit.steps("out/snapshots") == [0]
    assert godwit.steps("out/checkpoints") == [godwit.report()["step"]]


def test_a_kill_while_the_disk_stalls_leaves_the_checkpoint_before(godwit):
    godwit(*LATEST, settings={**SMALL, "time.steps": 199, "checkpoint.every": 199})
    with stalled(godwit, {"output.diagnostics_every": 1, "checkpoint.keep": 1,
                          "checkpoint.every": 200}, step=250) as job:
        kill(ranks_of(job))
        job.communicate(timeout=120)
    assert "Restarted at step 199" in godwit(*LATEST, settings={**SMALL, "time.steps": 205}).stdout
    whole = godwit.run(FLOW, ranks=1, settings={**SMALL, "time.steps": 205}, out="whole")
    assert godwit.report()["digest"] == whole["digest"]
    assert os.listdir(godwit.folder / "out/checkpoints") == ["step_000199.h5"]


def test_a_failed_write_ends_the_job_without_waiting_for_the_next_file(godwit):
    # Only the snapshot of step 0 is ever due, and it is written through a link to "checkpoints".
    (godwit.folder / "elsewhere/checkpoints").mkdir(parents=True)
    (godwit.folder / "out").mkdir()
    (godwit.folder / "out/snapshots").symlink_to("../elsewhere/checkpoints")
    message = godwit.error(CONFIGS / FLOW, ranks=3, wrapper=with_fault("2 pwrite 3"), status=1,
                           settings={**ENDLESS, "output.snapshot_every": 10**9})
    assert re.search(r"step_000000.h5 .* was not written: on rank 2, .*No space left", message)
    assert os.listdir(godwit.folder / "out/snapshots") == [".lock"]


def test_a_failed_write_with_no_background_leaves_no_rank_waiting_for_cells(godwit):
    settings = {**SMALL, "checkpoint.every": 5, "output.background": "off"}
    godwit(*LATEST, settings={**settings, "time.steps": 5})
    assert "step_000010.h5" in godwit.error(*LATEST, ranks=3, settings=settings, status=1,
                                            wrapper=with_fault("1 pwrite 9"))
    check_goes_on_as_unbroken(godwit, 5)


@pytest.mark.skipif(ON_GPU, reason="the state is then not in the host's memory")
@pytest.mark.parametrize("choice, limit, status, copies", [
    ("auto", 40e6, 0, False), ("auto", 80e6, 0, True), ("on", 40e6, 2, False)])
def test_a_copy_is_made_only_where_memory_has_room(godwit, choice, limit, status, copies):
    """The state takes 24 MB, and the rank is shown a control group of plain files."""
    (godwit.folder / "group").mkdir()
    (godwit.folder / "group/memory.max").write_text(f"{int(limit)}\n")
    (godwit.folder / "cgroup").write_text("0::/\n")
    (godwit.folder / "mountinfo").write_text(
        f"40 36 0:36 / {godwit.folder / 'group'} rw - cgroup2 none rw\n")
    show = "mount --bind mountinfo /proc/$$/mountinfo"
    done = godwit.with_mounts(show, shlex.join(godwit.command(
        CONFIGS / "drift.yaml", ranks=1,
        wrapper=["sh", "-c", f'{show}; mount --bind cgroup /proc/$$/cgroup; exec "$@"', "sh"],
        settings={"particles.count": 375_000, "time.steps": 3, "checkpoint.every": 2,
                  "output.background": choice, "output.dir": "out"})))
    assert done.returncode == status, done.stderr
    if status != 0:
        assert "output.background: it cannot fit in memory" in done.stderr
        return
    assert (godwit.report()["outside_steps"]["copying"] > 0) == copies
    assert ("no room for a copy" in done.stdout) != copies
    assert godwit.steps("out/checkpoints") == [2, 3]


def requests(godwit, fault, ranks, settings):
    """The sizes of each rank's reads and writes of the files of steps."""
    log = godwit(CONFIGS / FLOW, ranks=ranks, wrapper=with_fault(fault), settings=settings).stdout
    sizes = collections.defaultdict(list)
    for rank, call, size in re.findall(r"io: (\d+) (\w+) (\d+)", log):
        sizes[int(rank), call].append(int(size))
    return sizes


def test_a_rank_makes_one_request_for_each_record_and_only_the_first_reads_metadata(godwit):
    """One checkpoint is written in the background, and one at the end. Blocks are 32 cells wide."""
    ranks, files, records = 8, 2, 8 + 4
    sizes = requests(godwit, "all count 1", ranks, {
        "domain.cells": [64] * 3, "particles.count": 100_000, "particles.distribution": "uniform",
        "time.dt": "null", "time.steps": 3, "checkpoint.every": 2, "output.dir": "out"})
    with h5py.File(godwit.folder / "out/checkpoints/step_000003.h5") as file:
        counts = file["data/3/particles/particles/particlePatches/numParticles"][:]
    for rank in range(ranks):
        share = 8 * (8 * int(counts[rank]) + 4 * 32**3)
        for call in ("read", "write"):
            assert 0.98 * share < sum(sizes[rank, call]) / files < 1.2 * share
            assert len(sizes[rank, call]) / files <= records * (1 if rank > 0 else 5)


def test_on_nfs_every_rank_passes_the_page_cache_by(godwit):
    sizes = requests(godwit, "all nfs 1", 2, {**SMALL, "checkpoint.every": 25})
    assert [len(sizes[rank, "direct"]) for rank in (0, 1)] == [2, 2]  # to write, and to read back
