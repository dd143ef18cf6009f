import shutil

import h5py
import pytest
from conftest import CONFIGS, PROBLEMS, ROOT

FLOW, FLOW_SETTINGS = PROBLEMS["flow"]
SAVING = {**FLOW_SETTINGS, "checkpoint.every": 10, "checkpoint.keep": 5, "output.dir": "out"}
LATEST = ("--restart", "latest")


@pytest.mark.parametrize("config, settings", PROBLEMS.values(), ids=PROBLEMS)
def test_a_run_in_parts_on_other_ranks_is_the_unbroken_run(godwit, config, settings):
    settings = {**settings, "output.diagnostics_every": 4, "output.track": [0, 17, 559],
                "output.track_every": 3}
    whole = godwit.run(config, ranks=1, settings=settings, out="whole")
    for ranks, steps, more in [(3, 7, {}), (1, 12, {"exchange.gpu_aware": "off"}),
                               (5, 12, {"balance.enabled": "no"}),
                               (2, 25, {"checkpoint.keep": 3, "exchange.protocol": "rma"})]:
        part = godwit.run(config, *LATEST, ranks=ranks, settings={
            **settings, "time.steps": steps, "checkpoint.every": 5, **more})
        assert (part["verdict"], part["finished"], part["step"]) == ("PASSED", True, steps)
    assert [part[key] for key in ("digest", "absorbed", "checks")] == [
        whole[key] for key in ("digest", "absorbed", "checks")]
    assert (whole["absorbed"] > 0) == ("absorb" in settings.get("domain.boundary", ""))
    for name in ("diagnostics.csv", "tracks.csv"):
        assert godwit.diagnostics("out", name) == godwit.diagnostics("whole", name)
    assert godwit.steps("out/checkpoints") == [15, 20, 25]


@pytest.mark.parametrize("config", ["drift.yaml", "vortex.yaml"])
@pytest.mark.parametrize("count", [0, 1])
def test_empty_ranks_write_and_restart(godwit, config, count):
    settings = {"particles.count": count, "domain.cells": [4, 1, 1], "time.steps": 4,
                "checkpoint.every": 2, "output.snapshot_every": 2}
    whole = godwit.run(config, ranks=4, settings=settings)
    again = godwit.run(config, "--restart", "out/checkpoints/step_000002.h5", ranks=3,
                       settings=settings, out="again")
    assert again["digest"] == whole["digest"]
    godwit("compare", "out/snapshots/step_000004.h5", "again/snapshots/step_000004.h5", ranks=3)


@pytest.mark.parametrize("background", ["on", "off"])
def test_uneven_blocks_of_a_large_mesh_are_written_whole(godwit, background):
    """Each rank's share takes several requests, and comes from every block."""
    out = "a: " + "/".join(["long & é" * 10] * 4)
    settings = {"domain.cells": [130, 97, 71], "time.dt": "null", "particles.count": 1000,
                "time.steps": 3, "checkpoint.every": 2, "output.background": background,
                "output.dir": f"'{out}'"}
    godwit(CONFIGS / FLOW, ranks=3, settings=settings)
    digest = godwit.report(out)["digest"]
    godwit(CONFIGS / FLOW, "--restart", f"{out}/checkpoints/step_000002.h5", settings=settings)
    assert godwit.report(out)["digest"] == digest


def test_a_clump_is_balanced_before_it_is_read_back(godwit):
    settings = {"particles.count": 30000, "checkpoint.every": 600}
    godwit.run("clump.yaml", ranks=1, settings=settings)
    report = godwit.run("clump.yaml", "--restart", "out/checkpoints/step_000600.h5", ranks=5,
                        settings=settings, out="again")
    assert (report["ranks"], report["rebalances"]) == (5, 0)
    assert report["imbalance"] < 1.15


def test_going_back_keeps_what_came_after(godwit):
    digest = godwit.run(FLOW, settings={**SAVING, "output.snapshot_every": 10})["digest"]
    rows = godwit.diagnostics()
    godwit.run(FLOW, "--restart", "out/checkpoints/step_000010.h5",
               settings={**SAVING, "time.steps": 12})
    assert godwit.steps("out/checkpoints") == [10, 12]
    assert godwit.steps("out/previous-1/checkpoints") == [20, 25]
    assert godwit.steps("out/previous-1/snapshots") == [20, 25]
    assert godwit.diagnostics("out/previous-1") == rows
    assert godwit.report("out/previous-1")["digest"] == digest
    assert "step_000020" not in (godwit.folder / "out/snapshots/particles.xmf").read_text()

    godwit.run(FLOW, "--restart", "out/previous-1/checkpoints/step_000020.h5", settings=SAVING)
    assert (godwit.report()["digest"], godwit.diagnostics()) == (digest, rows)


def test_going_back_without_tracks_moves_their_later_rows_aside(godwit):
    godwit.run(FLOW, settings={**SAVING, "domain.boundary": "periodic", "output.track": [0, 17]})
    rows = godwit.diagnostics(name="tracks.csv")
    godwit.run(FLOW, "--restart", "out/checkpoints/step_000010.h5",
               settings={**SAVING, "domain.boundary": "periodic"})
    assert godwit.diagnostics(name="tracks.csv") == rows[:2 * 11]
    assert godwit.diagnostics("out/previous-1", "tracks.csv") == rows


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("every", [0, 10])
@pytest.mark.parametrize("expect, status", [({}, 0), ({"expect.digest": "0123456789abcdef"}, 1)])
def test_a_finished_run_keeps_its_result_and_its_status(godwit, every, expect, status):
    settings = {**SAVING, "checkpoint.every": every, **expect}
    verdict = godwit.run(FLOW, *LATEST, settings=settings, status=status)["verdict"]
    before = contents(godwit.folder)
    log = godwit(CONFIGS / FLOW, *LATEST, ranks=3, settings=settings, status=status).stdout
    assert "already finished" in log and f"\n{verdict}\n" in log
    assert contents(godwit.folder) == before


def test_a_finished_run_is_judged_again_by_a_new_expectation(godwit):
    first = godwit.run(FLOW, settings=SAVING)
    again = godwit.run(FLOW, *LATEST, settings={**SAVING, "expect.digest": "0123456789abcdef"},
                       status=1)
    assert again["particle_steps_per_s"] == first["particle_steps_per_s"] > 0


def test_a_finished_run_of_another_problem_is_not_taken_for_this_one(godwit):
    first = godwit.run(FLOW, settings=FLOW_SETTINGS)
    assert godwit.run(FLOW, *LATEST, settings={**FLOW_SETTINGS, "seed": 2})["digest"] != first[
        "digest"]


def test_the_report_covers_all_jobs(godwit):
    settings = {**SAVING, "balance.enabled": "false"}
    whole = godwit.run(FLOW, settings=settings, out="whole")
    first = godwit.run(FLOW, *LATEST, settings={**settings, "time.steps": 20})
    godwit.run(FLOW, *LATEST, settings={**settings, "time.steps": 23})
    last = godwit.run(FLOW, *LATEST, settings=settings)
    assert (last["jobs"], last["timed_steps"]) == (3, 17 + 3 + 2)
    for key in ("migrated_fraction", "bytes_per_step", "partners_per_step", "worst_imbalance"):
        assert last[key] == whole[key] > 0
    for name in ("start", "checkpoints", "verifying"):
        assert last["outside_steps"][name] > first["outside_steps"][name]
    assert all(last["phases"][name]["max"] > time["max"] for name, time in first["phases"].items())
    back = godwit.run(FLOW, "--restart", "out/checkpoints/step_000010.h5", settings=settings)
    assert (back["jobs"], back["bytes_per_step"]) == (2, whole["bytes_per_step"])


@pytest.mark.parametrize("keep, record", [(99, "kept"), (99, "removed"), (2, "kept")])
def test_the_default_never_removes_what_a_job_was_told_to_keep(godwit, keep, record):
    settings = {**FLOW_SETTINGS, "checkpoint.every": 1}
    godwit.run(FLOW, ranks=1, settings={**settings, "time.steps": 2})
    godwit.run(FLOW, *LATEST, ranks=1, settings={**settings, "time.steps": 5,
                                                 "checkpoint.keep": keep})
    kept = [1, 2, 3, 4, 5][-keep:]
    for steps in (9, 13):
        if record == "removed":
            (godwit.folder / "out/jobs.yaml").unlink()
        godwit.run(FLOW, *LATEST, ranks=1, settings={**settings, "time.steps": steps})
        assert godwit.steps("out/checkpoints") == [*kept, steps - 1, steps]
    godwit.run(FLOW, *LATEST, ranks=1, settings={**settings, "checkpoint.keep": 1})
    assert godwit.steps("out/checkpoints") == [25]


def test_only_checkpoints_are_ever_removed(godwit):
    settings = {**SAVING, "checkpoint.keep": 1, "output.snapshot_every": 5}
    godwit.run(FLOW, settings={**settings, "time.steps": 10})
    shutil.copy(godwit.folder / "out/snapshots/step_000005.h5", godwit.folder / "out/checkpoints")
    (godwit.folder / "out/checkpoints/step_000007.h5").write_text("the user's own")
    godwit.run(FLOW, *LATEST, settings=settings)
    assert godwit.steps("out/checkpoints") == [5, 7, 25]


def test_latest_goes_back_to_the_checkpoint_elsewhere_that_the_run_started_from(godwit):
    digest = godwit.run(FLOW, settings=SAVING, out="first")["digest"]
    godwit.run(FLOW, "--restart", "first/checkpoints/step_000010.h5",
               settings={**FLOW_SETTINGS, "time.steps": 12})
    assert "Restarted at step 10" in godwit(CONFIGS / FLOW, *LATEST, settings=SAVING).stdout
    assert godwit.report()["digest"] == digest


def test_earlier_runs_in_a_linked_folder_are_not_in_the_way(godwit):
    for folder in ("scratch", "out"):
        (godwit.folder / folder).mkdir()
    (godwit.folder / "out/checkpoints").symlink_to("../scratch")
    for _ in range(3):
        shutil.rmtree(godwit.folder / "out/previous-1", ignore_errors=True)
        godwit.run(FLOW, ranks=1, settings=SAVING)
    for folder in ("scratch", "scratch/previous-1", "scratch/previous-2"):
        assert godwit.steps(folder) == [10, 20, 25]


def test_folders_and_links_that_the_user_made_stay(godwit):
    for folder in ("scratch", "out/snapshots"):
        (godwit.folder / folder).mkdir(parents=True)
    (godwit.folder / "out/checkpoints").symlink_to("../scratch")
    assert "moved" not in godwit(CONFIGS / FLOW, settings=SAVING).stdout
    godwit(CONFIGS / FLOW, settings={**SAVING, "output.snapshot_every": 25})
    assert godwit.steps("scratch") == godwit.steps("scratch/previous-1") == [10, 20, 25]

    rows = godwit.diagnostics()
    (godwit.folder / "link.h5").symlink_to("scratch/step_000020.h5")
    godwit(CONFIGS / FLOW, "--restart", "link.h5", settings=SAVING)
    assert (godwit.steps("scratch"), godwit.diagnostics()) == ([10, 20, 25], rows)
    assert "output.dir: holds particles.file" in godwit.error(CONFIGS / FLOW, settings={
        "particles.file": godwit.folder / "out/snapshots/step_000000.h5", "output.dir": "out",
        "time.dt": "null"})


def test_a_checkpoint_that_was_archived_and_linked_back_is_still_the_folders_own(godwit):
    godwit.run(FLOW, settings=SAVING)
    rows = godwit.diagnostics()
    newest = godwit.folder / "out/checkpoints/step_000025.h5"
    newest.symlink_to(newest.rename(godwit.folder / "archived.h5"))
    godwit.run(FLOW, *LATEST, settings=SAVING)
    assert (godwit.steps("out/checkpoints"), godwit.diagnostics()) == ([10, 20, 25], rows)


@pytest.mark.parametrize("change, part", [
    ({"seed": 2}, "seed: is '2', but '1' there"),
    ({"flow.gravity": [0, 0, 1]}, "flow.gravity: is '[0.0, 0.0, 1.0]', but '[0.0, 0.0, -2.0]'"),
    ({"domain.boundary": "periodic"}, "domain.boundary"),
    ({"time.dt": 0.04}, "time.dt"),
    ({"time.steps": 24}, "time.steps: is 24, but the checkpoint is at step 25"),
])
def test_another_problem_is_refused_by_its_key(godwit, change, part):
    godwit.run(FLOW, settings=SAVING)
    assert part in godwit.error(CONFIGS / FLOW, *LATEST, settings={**SAVING, **change})
    assert godwit.steps("out/checkpoints") == [10, 20, 25]
    assert not (godwit.folder / "out/previous-1").exists()


def test_what_is_no_checkpoint_of_this_release_is_refused(godwit):
    godwit.run(FLOW, settings={**SAVING, "output.snapshot_every": 25})
    with h5py.File(godwit.folder / "out/checkpoints/step_000025.h5", "r+") as file:
        file.attrs["godwitFormat"] = 99
    for restart, part in [("latest", "later release"), ("missing.h5", "No such file"),
                          ("out/snapshots/step_000025.h5", "it is not a checkpoint"),
                          ("out/report.yaml", "out/report.yaml is damaged")]:
        assert part in godwit.error(CONFIGS / FLOW, "--restart", restart, settings=SAVING)


def test_a_damaged_checkpoint_is_named_and_the_one_before_is_taken(godwit):
    digest = godwit.run(FLOW, settings=SAVING, out="good")["digest"]
    name = "checkpoints/step_000025.h5"
    whole = (godwit.folder / "good" / name).read_bytes()
    with h5py.File(godwit.folder / "good" / name) as file:
        places = [file["data/25/" + path].id.get_offset() + byte for path, byte in [
            ("particles/particles/position/y", 7), ("particles/particles/position/x", 8),
            ("particles/particles/id", 16), ("meshes/temperature", 801)]]
    places += [0, whole.index(b"godwitSum_absorbed") + 60, whole.index(b"response_time:"),
               whole.index(b"flow.response_time")]
    damaged = [whole[:at] + bytes([whole[at] ^ 0x40]) + whole[at + 1:] for at in places]

    for contents in [b"", whole[:len(whole) // 2], *damaged]:
        shutil.rmtree(godwit.folder / "out", ignore_errors=True)
        shutil.copytree(godwit.folder / "good", godwit.folder / "out")
        (godwit.folder / "out" / name).write_bytes(contents)
        log = godwit(CONFIGS / FLOW, *LATEST, settings=SAVING).stdout
        assert f"out/{name} is damaged" in log and "Restarted at step 20" in log
        assert godwit.report()["digest"] == digest
        assert (godwit.folder / "out/previous-1" / name).read_bytes() == contents

    for path in (godwit.folder / "out/checkpoints").iterdir():
        path.write_bytes(damaged[2])
    assert "there is no earlier checkpoint" in godwit.error(CONFIGS / FLOW, *LATEST,
                                                            settings=SAVING)


@pytest.mark.parametrize("checkpoint", sorted((ROOT / "tests/checkpoints").glob("*/*.h5")),
                         ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_checkpoint_of_an_earlier_release_restarts(godwit, checkpoint):
    report = godwit.run(checkpoint.with_suffix(".yaml"), "--restart", checkpoint, ranks=3)
    assert report["verdict"] == "PASSED"
    assert report["checks"][-1]["name"] == "expected_digest"
    assert godwit.diagnostics()[0]["step"] == "5"
