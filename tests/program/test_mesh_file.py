import re

import h5py
import numpy as np
import pytest
from conftest import ROOT

CELLS, LOWER, SIZE = np.array([6, 5, 4]), np.array([-1, 0, 2]), np.array([0.5, 0.25, 2])
NODES = np.random.default_rng(3).integers(-32, 32, (3, *CELLS + 1)) / 16
CENTRES = NODES[:, :-1, :-1, :-1]  # with the indices (component, x, y, z)


def write(path, parts, order="zyx", places=[[0.5] * 3] * 3, fortran=False, unit=1, **attributes):
    """`order` has the datasets' axes from the slowest. A number is a constant component."""
    axes = ["xyz".index(name) for name in order]
    listed = axes[::-1] if fortran else axes
    with h5py.File(path, "w") as file:
        file.attrs.update(openPMD="1.1.0", basePath="/data/%T/", meshesPath="fields/")
        mesh = file.create_group("data/3/fields/velocity")
        mesh.attrs.update({
            "axisLabels": ["xyz"[d] for d in listed], "dataOrder": "F" if fortran else "C",
            "gridSpacing": SIZE[listed] / unit, "gridGlobalOffset": LOWER[listed] / unit,
            "gridUnitSI": unit, **attributes})
        for name, values, place in zip("xyz", parts, places):
            if np.isscalar(values):
                mesh.create_group(name).attrs.update(value=values / unit, shape=CELLS[axes])
            elif values is not None:
                values = values.transpose(axes + [d for d in range(3) if d not in axes])
                mesh[name] = (values.reshape(values.shape[:len(axes)]) / unit).astype(values.dtype)
            if name in mesh:
                mesh[name].attrs.update(position=np.array(place)[listed], unitSI=unit)


@pytest.fixture
def config(godwit):
    """In a folder of its own, from which it names the file."""
    (godwit.folder / "case").mkdir()
    path = godwit.folder / "case/run.yaml"
    path.write_text(f"""model: flow
domain: {{cells: {CELLS.tolist()}, lower: {LOWER.tolist()}, cell_size: {SIZE.tolist()},
         boundary: [periodic, [reflect, absorb], periodic]}}
time: {{steps: 0}}
particles: {{count: 500}}
flow: {{file: u.h5}}
output: {{snapshot_every: 99}}
""")
    return path


def at_start(godwit, record):
    with h5py.File(godwit.folder / "out/snapshots/step_000000.h5") as file:
        return np.array([file[f"data/0/{record}/{name}"][:].T for name in "xyz"])


def to_centres(values, d):
    """From lower faces: x and z wrap, and y has the upper wall's face or else repeats the last."""
    above = np.arange(1, CELLS[d] + 1)
    return (values.take(above - 1, d) + values.take(above % CELLS[d] if d != 1 else above, d,
                                                    mode="clip")) / 2


FORMS = {
    "single precision, units and a constant": (
        {"parts": [*CENTRES[:2].astype(np.float32), 0.75], "order": "xzy", "unit": 0.25},
        [*CENTRES[:2], np.full(CELLS, 0.75)]),
    "faces, from Fortran": (
        {"parts": CENTRES, "places": 0.5 - np.eye(3) / 2, "fortran": True},
        [to_centres(CENTRES[d], d) for d in range(3)]),
    "nodes": (
        {"parts": NODES, "places": np.zeros((3, 3)), "order": "xyz"},
        [to_centres(to_centres(to_centres(part, 0), 1), 2) for part in NODES]),
    "a plane": (
        {"parts": [CENTRES[0, :, :1], None, CENTRES[2, :, :1]], "order": "xz"},
        CENTRES[:, :, :1] * np.reshape([1, 0, 1], (3, 1, 1, 1))),
    "a line": (
        {"parts": [None, CENTRES[1, :1, :, :1], None], "order": "y"},
        CENTRES[:, :1, :, :1] * np.reshape([0, 1, 0], (3, 1, 1, 1))),
}


@pytest.mark.parametrize("form, expected", FORMS.values(), ids=FORMS)
def test_each_form_of_mesh_gives_its_values(godwit, config, form, expected):
    write(config.parent / "u.h5", **form)
    godwit.run(config, ranks=3, settings={"domain.cells": list(np.shape(expected)[1:]),
                                          "flow.speed": 2})
    assert np.array_equal(at_start(godwit, "meshes/velocity"), 2 * np.array(expected))


def test_one_digest_through_balancing_and_a_restart(godwit, config):
    write(config.parent / "u.h5", NODES, places=np.zeros((3, 3)))
    settings = {"time.steps": 8, "particles.distribution": "gaussian", "particles.count": 5000,
                "particles.center": [-0.5, 1.1, 3], "particles.sigma": [0.3, 0.2, 1],
                "flow.response_time": 0.1, "checkpoint.every": 4, "balance.urgent": 1.05}
    whole = godwit.run(config, ranks=1, settings=settings)
    assert whole["absorbed"] > 0
    assert godwit.run(config, ranks=3, settings=settings, out="three")["digest"] == whole["digest"]
    (config.parent / "u.h5").rename(config.parent / "moved.h5")
    settings["flow.file"] = "moved.h5"
    restart = ["--restart", "out/checkpoints/step_000004.h5"]
    assert godwit.run(config, *restart, settings=settings, out="on")["digest"] == whole["digest"]
    with h5py.File(config.parent / "moved.h5", "r+") as file:
        file["data/3/fields/velocity/x"][1, 1, 1] += 1e-9
    assert "moved.h5 has other values" in godwit.error(config, *restart, settings=settings)


def test_a_snapshot_gives_a_field_and_particles_start_with_it(godwit, config):
    settings = {"flow.field": "rotation", "domain.boundary": "reflect"}
    godwit.run(config, settings=settings, out="first")
    from_file = {"flow.file": "../first/snapshots/step_000000.h5", "domain.boundary": "reflect"}
    godwit.run(config, settings=from_file)
    # Solid rotation is linear, so it is interpolated exactly between the outermost centres.
    middle, reach = (LOWER + CELLS * SIZE / 2)[:, None], ((CELLS - 1) * SIZE / 2)[:, None]
    x, y, _ = np.clip(at_start(godwit, "particles/particles/position") - middle, -reach, reach)
    assert np.allclose(at_start(godwit, "particles/particles/velocity"),
                       np.array([-y, x, 0 * x]) * 2 / 3, rtol=0, atol=1e-14)
    message = godwit.error(config, settings={**from_file, "output.dir": "first"})
    assert "which the run would move aside" in message


SPOILT = CENTRES.copy()
SPOILT[1, 4, 2, 3] = np.nan
FAULTS = {
    "record velocity/y, index (x, y, z) = (4, 2, 3): nan is not finite": {"parts": SPOILT},
    "it has 3 values along y, but the domain has 5 cells": {"parts": CENTRES[:, :, :3]},
    "its spacing along z is 3, but the domain's cells are 2 long": {"gridSpacing": [3, 1, 1]},
    "its first value is at z = 1, which is not": {"gridGlobalOffset": [0, 0, -1]},
    "it has no axis z": {"parts": CENTRES[..., :1], "order": "yx"},
    "record velocity/z is missing": {"parts": CENTRES[:2]},
    "its geometry is 'thetaMode'": {"geometry": "thetaMode"},
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_gets_one_error(godwit, config, cause):
    write(config.parent / "u.h5", **{"parts": CENTRES, **FAULTS[cause]})
    message = godwit.error(config)
    assert "flow.file: " in message and cause in message


def test_damage_that_only_one_rank_reads_gets_one_error(godwit, config):
    path = config.parent / "u.h5"
    write(path, CENTRES)
    with h5py.File(path, "r+") as file:
        mesh = file["data/3/fields/velocity"]
        stored = mesh.pop("z")
        packed = mesh.create_dataset("z", data=stored[:], chunks=(1, 5, 6), compression="gzip")
        packed.attrs.update(stored.attrs)
        packed.id.write_direct_chunk((3, 0, 0), b"not deflated")
    assert "record velocity/z" in godwit.error(config, ranks=3)


def test_the_manuals_example(godwit, monkeypatch):
    section = (ROOT / "docs/models.md").read_text().partition("### A field from a file")[2]
    script, config = re.findall(r"```\w+\n(.*?)```", section, re.S)[:2]
    monkeypatch.chdir(godwit.folder)
    exec(script, {})
    (godwit.folder / "shear.yaml").write_text(config)
    assert godwit.run(godwit.folder / "shear.yaml")["verdict"] == "PASSED"
