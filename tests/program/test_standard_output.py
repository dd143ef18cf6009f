"""What openPMD's viewers expect of a snapshot, beside the records of the state."""

import h5py
import numpy as np
import pytest
from conftest import PROBLEMS

PLASMA, SETTINGS = PROBLEMS["plasma"]
CELL = [0.1, 0.15, 0.12]
SOURCES = {"output.mesh_records": "[E, B, J, rho]"}


def snapshot(godwit, step, out="out"):
    return h5py.File(godwit.folder / out / f"snapshots/step_{step:06}.h5")


def test_a_plasma_has_momentum_weighting_mass_and_charge_which_change_no_answer(godwit):
    report = godwit.run(PLASMA, ranks=3, settings={
        **SETTINGS, "output.snapshot_every": 20, "checkpoint.every": 20})
    for step in (20, 25):  # in the background, and not
        with snapshot(godwit, step) as file:
            assert set(file[f"data/{step}/meshes"]) == {"E", "B"}
            ions = file[f"data/{step}/particles/ions"]
            mass, charge, weighting = (ions[name].attrs["value"]
                                       for name in ("mass", "charge", "weighting"))
            assert (mass, charge, ions["mass"].attrs["shape"][0]) == (9, 2, 5 * 315)
            assert weighting * 5 * 315 == pytest.approx(0.3 * 315 * np.prod(CELL))
            for axis in "xyz":
                momentum = ions[f"momentum/{axis}"]  # as openPMD-viewer turns it into u
                assert momentum[:] * momentum.attrs["unitSI"] / (mass * 299792458) == pytest.approx(
                    ions[f"proper_velocity/{axis}"][:], rel=1e-14)
    assert "momentum_x" in (godwit.folder / "out/snapshots/ions.xmf").read_text()
    with h5py.File(godwit.folder / "out/checkpoints/step_000025.h5") as file:
        assert "momentum" not in file["data/25/particles/ions"]
    assert report["digest"] in godwit("digest", "out/snapshots/step_000025.h5").stdout
    godwit("compare", "out/snapshots/step_000025.h5", "out/checkpoints/step_000025.h5")


def test_drift_starts_from_a_plasma_in_the_units_of_its_positions(godwit):
    godwit.run(PLASMA, ranks=1, settings={**SETTINGS, "output.snapshot_every": 25})
    (godwit.folder / "drift.yaml").write_text("""
model: drift
domain: {cells: [8, 8, 8], cell_size: [1, 1, 1]}
time: {steps: 1, dt: 0.01}
particles: {file: out/snapshots/step_000025.h5, species: ions}
output: {snapshot_every: 1}
""")
    godwit.run(godwit.folder / "drift.yaml", ranks=1, out="drift")
    with snapshot(godwit, 25) as plasma, snapshot(godwit, 0, "drift") as drift:
        given = plasma["data/25/particles/ions/proper_velocity/x"][:]
        taken = drift["data/0/particles/particles/velocity/x"][:]
    assert given.any() and np.array_equal(np.sort(given), np.sort(taken))


@pytest.mark.parametrize("shape, boundary", [(1, "periodic"), (3, "[reflect, periodic, periodic]")])
def test_j_and_rho_are_the_sources_of_maxwells_equations(godwit, shape, boundary):
    settings = {**SETTINGS, "time.steps": 4, "plasma.shape": shape, "domain.boundary": boundary,
                "plasma.species.electrons.perturbation": 0, "plasma.mode": "null"}
    report = godwit.run(PLASMA, ranks=3,
                        settings={**settings, **SOURCES, "output.snapshot_every": 1})
    assert report["digest"] == godwit.run(PLASMA, ranks=1, settings=settings, out="bare")["digest"]
    dt = report["config"]["time"]["dt"]

    def meshes(step):
        with snapshot(godwit, step) as file:
            group = file[f"data/{step}/meshes"]
            assert group["J"].attrs["timeOffset"] == -dt / 2
            return [np.array([group[name][axis][:].T for axis in "xyz"])
                    for name in "EBJ"] + [group["rho"][:].T]

    def below(values, d):
        return (values - np.roll(values, 1, d)) / CELL[d]

    def above(values, d):
        return (np.roll(values, -1, d) - values) / CELL[d]

    def curl(field, difference):
        return np.array([difference(field[(d + 2) % 3], (d + 1) % 3)
                         - difference(field[(d + 1) % 3], (d + 2) % 3) for d in range(3)])

    inside = np.s_[..., 1:-1, :, :] if "reflect" in boundary else np.s_[...]
    for step in (3, 4):
        (e_before, b_before, _, _), (e, _, j, rho) = meshes(step - 1), meshes(step)
        b_between = b_before - dt / 2 * curl(e_before, above)
        assert abs(j).max() > 0.1 and abs(rho).max() > 0.01
        assert abs((e - e_before) / dt - curl(b_between, below) + j)[inside].max() < 1e-8
        assert abs(sum(below(e[d], d) for d in range(3)) - rho)[inside].max() < 1e-8


@pytest.mark.parametrize("cells, labels", [([9, 1, 5], "zx"), ([1, 7, 1], "y")])
def test_viewers_find_meshes_without_their_axes_of_one_cell(godwit, cells, labels):
    report = godwit.run(PLASMA, settings={
        **SETTINGS, **SOURCES, "domain.cells": cells, "time.steps": 2, "output.snapshot_every": 2,
        "plasma.mode": "null", "plasma.species.electrons.perturbation": 0})
    axes = ["xyz".index(label) for label in labels]
    with snapshot(godwit, 2) as file:
        flat, whole = file["data/2/" + file.attrs["meshesPath"].decode()], file["data/2/meshes"]
        for name in ("E/x", "B/z", "J/y", "rho"):
            assert whole[name].shape == tuple(cells[::-1])
            assert np.array_equal(flat[name][:], whole[name][:].squeeze()) and flat[name][:].any()
        assert b"".join(flat["E"].attrs["axisLabels"]).decode() == labels
        assert list(flat["E"].attrs["gridSpacing"]) == pytest.approx([CELL[d] for d in axes])
        assert list(flat["E"].attrs["gridGlobalOffset"]) == [[-0.3, 0.1, 10][d] for d in axes]
        assert list(flat["E/x"].attrs["position"]) == [[0.5, 0, 0][d] for d in axes]
    assert report["digest"] in godwit("digest", "out/snapshots/step_000002.h5").stdout
