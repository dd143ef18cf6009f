"""Particles of quadratic and cubic shape. The linear one has the other plasma tests."""

import os

import pytest
from conftest import CONFIGS, PROBLEMS, ROOT, SANITIZED

SHAPES = (2, 3)


def checks(report):
    return {check["name"]: check for check in report["checks"]}


@pytest.mark.skipif(SANITIZED, reason="full sizes take too long under the sanitizers")
@pytest.mark.parametrize("shape", SHAPES)
def test_landau_damping_and_the_two_stream_instability_have_their_rates(godwit, shape):
    landau = godwit.run("landau.yaml", ranks=1, settings={
        "plasma.shape": shape, "plasma.species.electrons.per_cell": 1024,
        "plasma.species.electrons.perturbation": 0.03, "time.steps": 1400})["figures"]
    assert landau["damping_rate"] == pytest.approx(0.1534, rel=0.05)
    assert landau["frequency"] == pytest.approx(1.4157, rel=0.02)
    beams = godwit.run("two-stream.yaml", ranks=1, settings={
        "plasma.shape": shape, "plasma.species.left.per_cell": 8,
        "plasma.species.right.per_cell": 8})["figures"]
    assert beams["growth_rate"] == pytest.approx(0.354, rel=0.03)


@pytest.mark.skipif(SANITIZED, reason="full sizes take too long under the sanitizers")
def test_heating_falls_with_the_order(godwit):
    """A cell is five Debye lengths, and has few particles."""
    def heating(shape):
        godwit.run("thermal-plasma.yaml", ranks=1, settings={
            "plasma.shape": shape, "domain.cells": [12, 12, 1], "domain.cell_size": [2, 2, 2],
            "plasma.species.electrons": "{per_cell: 4, temperature: 0.16}", "time.dt": 1,
            "time.steps": 3000, "output.diagnostics_every": 3000,
            "expect.energy_drift": {"value": 0, "tolerance": 1000}})
        first, last = (float(row["total_energy"]) for row in godwit.diagnostics())
        return last / first - 1

    linear, quadratic, cubic = map(heating, (1, 2, 3))
    assert linear > 20 * quadratic and quadratic > 2 * cubic > 0


@pytest.mark.parametrize("shape, cells, mode", [
    (2, [9, 7, 5], [1, -2, 0]), (3, [9, 7, 5], [1, -2, 0]),
    (2, [9, 7, 1], [1, -2, 0]), (3, [1, 2, 13], [0, 0, 1])])
def test_any_ranks_and_either_driver_keep_gauss_s_law_and_one_answer(godwit, monkeypatch, shape,
                                                                     cells, mode):
    config, settings = PROBLEMS["plasma"]
    settings = {**settings, "plasma.shape": shape, "domain.cells": cells, "plasma.mode": mode,
                "output.diagnostics_every": 1}

    def answer(ranks):
        report = godwit.run(config, ranks=ranks, settings=settings)
        assert checks(report)["gauss_law"]["value"] < 1e-12
        return report["digest"], godwit.diagnostics()

    tuned = answer(1)
    assert answer(4) == tuned
    monkeypatch.setenv("GODWIT", os.environ["GODWIT_GPU_SHAPES"])
    assert answer(2) == tuned


def test_a_checkpoint_that_names_no_shape_is_linear(godwit):
    old = ROOT / "tests/checkpoints/version-1/plasma"
    restart = (old.with_suffix(".yaml"), "--restart", old.with_suffix(".h5"))
    assert godwit.run(*restart, ranks=1)["config"]["plasma"]["shape"] == 1
    assert "plasma.shape" in godwit.error(*restart, ranks=1, settings={"plasma.shape": 2})


def test_another_order_is_refused(godwit):
    assert "plasma.shape" in godwit.error(CONFIGS / "thermal-plasma.yaml", ranks=1,
                                          settings={"plasma.shape": 4})
