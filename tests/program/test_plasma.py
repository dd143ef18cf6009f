import h5py
import pytest
import yaml
from conftest import CONFIGS, PROBLEMS


def verdicts(report):
    return {check["name"]: check["verdict"] for check in report["checks"]}


@pytest.fixture
def beams(godwit):
    """The two-stream problem with few particles, which expects only its growth rate."""
    config = yaml.safe_load((CONFIGS / "two-stream.yaml").read_text())
    for species in config["plasma"]["species"].values():
        species["per_cell"] = 32
    del config["expect"]["digest"]
    (godwit.folder / "beams.yaml").write_text(yaml.safe_dump(config))
    return godwit.folder / "beams.yaml"


def test_a_figure_is_checked_against_what_the_config_expects(godwit, beams):
    report = godwit.run(beams)
    assert report["figures"]["growth_rate"] == pytest.approx(0.354, rel=0.05)
    assert verdicts(report)["growth_rate"] == "PASSED"
    for name in ("growth_rate", "damping_rate"):
        wrong = {f"expect.{name}": "{value: 0.3, tolerance: 0.05}"}
        assert verdicts(godwit.run(beams, settings=wrong, status=1))[name] == "FAILED"
    for change in ({"time.steps": 10}, {"output.diagnostics_every": 0}):
        assert "growth_rate" not in verdicts(godwit.run(beams, settings=change))


def test_a_restart_finds_the_same_figures_or_says_that_it_cannot(godwit, beams):
    whole = godwit.run(beams, settings={"checkpoint.every": 3000})
    assert godwit.run(beams, "--restart", "out/checkpoints/step_003000.h5", ranks=1,
                      out="again")["figures"] == whole["figures"]
    (godwit.folder / "out/checkpoints/step_003000.h5").rename(godwit.folder / "alone.h5")
    alone = godwit.run(beams, "--restart", "alone.h5", out="alone")
    assert alone["figures"] == {"energy_drift": whole["figures"]["energy_drift"]}
    assert "growth_rate" not in verdicts(alone)


def test_a_snapshot_has_each_species_and_the_staggering(godwit):
    config, settings = PROBLEMS["plasma"]
    report = godwit.run(config, ranks=3, settings={**settings, "output.snapshot_every": 25})
    with h5py.File(godwit.folder / "out/snapshots/step_000025.h5") as file:
        step = file["data/25"]
        ids = [set(step[f"particles/{name}/id"]) for name in ("electrons", "ions")]
        assert [len(each) for each in ids] == [8 * 315, 5 * 315]
        assert ids[0] | ids[1] == set(range(13 * 315))
        dt = report["config"]["time"]["dt"]
        assert step["particles/ions/proper_velocity"].attrs["timeOffset"] == -dt / 2
        assert list(step["meshes/E/x"].attrs["position"]) == [0, 0, 0.5]
        assert list(step["meshes/B/x"].attrs["position"]) == [0.5, 0.5, 0]
        row = godwit.diagnostics()[-1]
        for mesh, name in (("E", "electric_energy"), ("B", "magnetic_energy")):
            squares = sum((step[f"meshes/{mesh}/{axis}"][:] ** 2).sum() for axis in "xyz")
            assert float(row[name]) == pytest.approx(squares / 2 * 0.1 * 0.15 * 0.12, rel=1e-12)


LINE = {"domain.cells": [32, 1, 1], "time.steps": 10}


def test_ions_too_heavy_to_move_and_a_thick_flat_axis_leave_the_energies_alone(godwit):
    def energy(settings):
        godwit.run("thermal-plasma.yaml", settings={**LINE, **settings})
        return float(godwit.diagnostics()[-1]["electric_energy"])

    plain = energy({})
    assert plain > 0
    assert energy({"plasma.species.ions": "{charge: 1, mass: 1e20}"}) == pytest.approx(plain)
    assert energy({"domain.cell_size": [0.1, 1e12, 0.1]}) == pytest.approx(plain * 1e13)


def test_a_finely_resolved_oscillation_is_no_instability(godwit):
    report = godwit.run("thermal-plasma.yaml", ranks=1, settings={
        **LINE, "plasma.species.electrons.temperature": 0, "time.dt": 0.001, "time.steps": 12000,
        "plasma.species.electrons.drift": [0.01, 0, 0], "output.diagnostics_every": 1})
    assert "growth_rate" not in report["figures"]


def test_a_perturbation_is_made_quickly_however_short_the_step(godwit):
    godwit.run("thermal-plasma.yaml", settings={
        **LINE, "plasma.species.electrons.perturbation": 0.1, "time.dt": 1e-12})
    assert float(godwit.diagnostics()[0]["electric_energy"]) > 0


@pytest.mark.parametrize("settings, part", [
    ({"plasma.species.electrons.per_cell": "1e7"}, "plasma.species: it cannot fit"),
    ({"plasma.species.ions": "{quiet: true, per_cell: 1, temperature: 1}"}, "more than 1"),
    ({**LINE, "domain.cell_size": [0.1, 1e-12, 1]}, "too often along y"),
])
def test_a_plasma_that_would_go_wrong_is_refused(godwit, settings, part):
    assert part in godwit.error(CONFIGS / "thermal-plasma.yaml", settings=settings)
