"""`godwit digest`, on Godwit's files and on those of another writer."""

import shutil

import h5py
import numpy as np
import pytest
import yaml
from conftest import PROBLEMS, ROOT

STEP = "step_000025.h5"


def run(godwit, model, **settings):
    config, problem = PROBLEMS[model]
    return godwit.run(config, settings={**problem, "checkpoint.every": 25,
                                        "output.snapshot_every": 25, **settings})["digest"]


def digest(godwit, *arguments, ranks=1):
    printed = godwit("digest", *arguments, ranks=ranks).stdout
    assert printed.startswith("Digest: ") and printed.count("\n") == 1
    return printed.split()[1]


def rewrite(source, target):
    """The values alone, with the particles shuffled, compressed and big-endian."""
    with h5py.File(source) as old, h5py.File(target, "w") as new:
        new.attrs.update(openPMD="1.1.0", particlesPath="particles/", meshesPath="meshes/")

        def copy(path, item):
            if isinstance(item, h5py.Dataset) and "particlePatches" not in path:
                values = item[:]
                if "/particles/" in path:
                    values = values[np.random.default_rng(1).permutation(len(values))]
                new.create_dataset(f"data/{path}", data=values, compression="gzip",
                                   dtype=values.dtype.newbyteorder(">"))
        old["data"].visititems(copy)


@pytest.mark.parametrize("model", PROBLEMS)
def test_any_writers_file_has_the_runs_digest(godwit, model):
    expected = run(godwit, model)
    assert digest(godwit, f"out/checkpoints/{STEP}") == expected
    assert digest(godwit, f"out/snapshots/{STEP}", ranks=3) == expected
    rewrite(godwit.folder / f"out/snapshots/{STEP}", godwit.folder / "theirs.h5")
    assert digest(godwit, "theirs.h5", ranks=4) == expected


@pytest.mark.parametrize("size", [72, 88, 168])
def test_a_payload_and_a_fixed_grid_of_ranks(godwit, size):
    expected = run(godwit, "drift", **{"drift.particle_bytes": size, "drift.speed": [1, 0, 2],
                                       "domain.ranks": [1, 2, 1]})
    assert digest(godwit, f"out/checkpoints/{STEP}", ranks=3) == expected
    rewrite(godwit.folder / f"out/checkpoints/{STEP}", godwit.folder / "theirs.h5")
    assert digest(godwit, "theirs.h5") == expected


@pytest.mark.parametrize("path", sorted((ROOT / "tests/checkpoints").glob("*/*.h5")), ids=str)
def test_released_checkpoints_have_their_stored_digests(godwit, path):
    with h5py.File(path) as file:
        assert digest(godwit, path) == file.attrs["godwitDigest"].decode()


@pytest.mark.parametrize("cells", [[70001, 2, 1], [301, 251, 2]])
def test_rows_and_planes_longer_than_a_batch(godwit, cells):
    expected = run(godwit, "flow", **{"domain.cells": cells, "domain.upper": [700, 300, 20],
                                      "particles.count": 70000, "time.steps": 0,
                                      "flow.diffusivity": 0, "time.dt": 1e-4})
    assert digest(godwit, "out/checkpoints/step_000000.h5") == expected


def test_the_digest_is_of_the_values_and_not_the_stored_one(godwit):
    seen = {run(godwit, "flow")}
    path = godwit.folder / f"out/checkpoints/{STEP}"
    for record in ("particles/particles/temperature", "meshes/velocity/z"):
        with h5py.File(path, "r+") as file:
            values = file[f"data/25/{record}"]
            last = tuple(n - 1 for n in values.shape)
            values[last] = np.nextafter(values[last], np.inf)
        seen.add(digest(godwit, path))
    with h5py.File(path, "r+") as file:
        file["data/25/particles/particles/positionOffset/y"].attrs["value"] = 0.25
    assert len(seen | {digest(godwit, path)}) == 4


def test_a_run_from_a_particle_file_that_is_gone(godwit):
    run(godwit, "drift")
    shutil.copy(godwit.folder / f"out/snapshots/{STEP}", godwit.folder / "start.h5")
    config, problem = PROBLEMS["drift"]
    settings = {**problem, "particles.file": godwit.folder / "start.h5", "checkpoint.every": 25}
    del settings["particles.count"]
    expected = godwit.run(config, settings=settings, out="second")["digest"]
    (godwit.folder / "start.h5").unlink()
    assert digest(godwit, f"second/checkpoints/{STEP}") == expected


def test_a_file_that_is_not_a_whole_state_is_refused(godwit):
    run(godwit, "plasma")
    whole, path = godwit.folder / f"out/snapshots/{STEP}", godwit.folder / "bad.h5"

    def refusal(change, make=shutil.copy):
        make(whole, path)
        with h5py.File(path, "r+") as file:
            change(file["data/25"])
        return godwit.error("digest", "bad.h5")

    def replace(name, values):
        return lambda step: (step.pop(name), step.create_dataset(name, data=values))

    for make in (shutil.copy, rewrite):
        assert "bad.h5: species ions: record proper_velocity/y is missing" in refusal(
            lambda step: step.pop("particles/ions/proper_velocity/y"), make)
        assert "mesh B: record B/x is missing" in refusal(lambda step: step.pop("meshes/B"), make)
        assert "B/z has the shape [9, 7, 5], not [5, 7, 9]" in refusal(
            replace("meshes/B/z", np.zeros((9, 7, 5))), make)
    assert "no species 'ions'" in refusal(lambda step: step.pop("particles/ions"))
    assert "no species 'more'" in refusal(
        lambda step: step.copy("particles/ions", "particles/more"))
    assert "id has 3 values" in refusal(replace("particles/ions/id", [0, 1, 2]))
    assert "not [z, y, x]" in refusal(
        lambda step: step["meshes/E"].attrs.update(axisLabels=["x", "y", "z"]))
    assert "iterations are [25, 26]" in refusal(lambda step: step.copy(step, "/data/26"))
    assert digest(godwit, path, "--iteration", 26) == digest(godwit, whole)

    path.write_bytes(whole.read_bytes()[:20000])
    assert "bad.h5: " in godwit.error("digest", "bad.h5")
    assert "absent.h5: No such file" in godwit.error("digest", "absent.h5")


@pytest.mark.parametrize("key, value, message", [
    ("output.id_stride", 3, "only a sample"), ("output.mesh_records", [], "mesh velocity: it is"),
    ("output.particle_records", ["velocity"], "record temperature is missing")])
def test_a_thinned_snapshot_is_refused(godwit, key, value, message):
    expected = run(godwit, "flow", **{key: value})
    assert message in godwit.error("digest", f"out/snapshots/{STEP}")
    assert digest(godwit, f"out/checkpoints/{STEP}") == expected


def test_the_parameters_are_the_configs_values(godwit):
    run(godwit, "plasma", seed=2**62 + 1)
    with h5py.File(godwit.folder / f"out/checkpoints/{STEP}") as file:
        config, stored = yaml.safe_load(file.attrs["godwitConfig"]), dict(file["parameters"].attrs)
    assert stored["seed"].tolist() == [2**62 + 1]
    assert stored["domain.upper"].tolist() == config["domain"]["upper"]
    assert stored["time.dt"].tolist() == [config["time"]["dt"]]
    assert stored["plasma.species.ions.drift"].tolist() == [0.2, 0.5, -0.8]
    assert stored["domain.boundary"] == b"periodic periodic periodic"
