"""The plasma's walls, its uneven starts, and its start from a file."""
import math
import os

import h5py
import numpy as np
import pytest
import yaml
from conftest import CONFIGS, SANITIZED

# Walls of both kinds, a charged cloud that needs the solver, and a sheet of B.
UNEVEN = {
    "model": "plasma", "time": {"steps": 30, "dt": 0.05},
    "domain": {"cells": [14, 9, 6], "lower": [-0.3, 0.1, 10], "cell_size": [0.1, 0.15, 0.12],
               "boundary": [["reflect", "absorb"], "periodic", ["absorb", "reflect"]]},
    "plasma": {
        "shape": 2, "background": 0.1, "magnetic_field": [0.3, 0, 0.5],
        "magnetic_profiles": {"sheet": {"field": [0, 0, 1],
                                        "profile": {"x": {"shape": "tanh", "width": 0.3}}}},
        "species": {
            "electrons": {"temperature": [0.1, 0.3, 0.02], "drift": [0.5, 0, 0], "per_cell": 27,
                          "profile": {"x": {"shape": "gaussian", "center": 0, "width": 0.2}}},
            "ions": {"charge": 2, "mass": 9, "density": 0.3, "temperature": 0.5, "per_cell": 8,
                     "quiet": True, "perturbation": 0.1, "region": {"upper": [0.25, 0.8, 11]}}}},
    "output": {"diagnostics_every": 1}}


def write_config(godwit, config, name="config.yaml"):
    (godwit.folder / name).write_text(yaml.safe_dump(config))
    return godwit.folder / name


def test_an_uneven_plasma_between_walls_has_one_answer(godwit, monkeypatch):
    config = write_config(godwit, UNEVEN)

    def answer(ranks, *arguments, **settings):
        report = godwit.run(config, *arguments, ranks=ranks, settings=settings)
        return report["digest"], report["figures"], godwit.diagnostics(), report["rebalances"]

    *expected, _ = answer(1)
    last = {key: float(value) for key, value in expected[2][-1].items()}
    assert last["absorbed_energy"] > 0.04 * last["total_energy"]
    assert last["total_energy"] + last["absorbed_energy"] == pytest.approx(
        float(expected[2][0]["total_energy"]), rel=0.005)
    assert last["kinetic_energy_electrons"] + last["kinetic_energy_ions"] == pytest.approx(
        last["kinetic_energy"])
    assert last["kinetic_energy_electrons"] != last["kinetic_energy_ions"]

    *found, rebalances = answer(5, **{"balance.urgent": 1.05, "checkpoint.every": 10,
                                      "exchange.part_bytes": 1024})
    assert found == expected and rebalances > 0
    monkeypatch.setenv("GODWIT", os.environ["GODWIT_GPU_SHAPES"])
    assert list(answer(2, "--restart", "out/checkpoints/step_000020.h5")[:3]) == expected
    # Blocks that are thinner than their ghosts.
    assert list(answer(6, **{"domain.ranks": [1, 1, 6]})[:3]) == expected


def test_a_run_goes_on_from_its_own_snapshot(godwit):
    whole = godwit.run(write_config(godwit, UNEVEN), ranks=1, out="first",
                       settings={"output.snapshot_every": 10, "checkpoint.every": 10,
                                 "checkpoint.keep": 3})
    constants = {"charge", "mass", "density", "per_cell"}
    species = {name: {key: each[key] for key in each.keys() & constants}
               for name, each in UNEVEN["plasma"]["species"].items()}
    rest = {**UNEVEN, "time": {"steps": 20, "dt": 0.05},
            "plasma": {**UNEVEN["plasma"], "file": "first/snapshots/step_000010.h5",
                       "species": species}}
    config = write_config(godwit, rest, "rest.yaml")
    assert godwit.run(config, ranks=3, settings={"checkpoint.every": 10})["digest"] == (
        whole["digest"])
    assert godwit.run(config, "--restart", "out/checkpoints/step_000010.h5", ranks=1,
                      settings={"checkpoint.every": 10}, out="again")["digest"] == whole["digest"]

    bare = {**rest, "plasma": {**rest["plasma"], "species": {name: {} for name in species},
                               "file": "first/checkpoints/step_000010.h5"}}
    assert godwit.run(write_config(godwit, bare, "bare.yaml"), ranks=1, out="bare")["digest"] == (
        whole["digest"])

    error = godwit.error(config, ranks=1, settings={"plasma.background": 0})
    assert "misses Gauss's law" in error and "plasma.background of 0.1 would" in error
    assert "divergence" in godwit.error(config, settings={"plasma.magnetic_field": [0, 0, 0]})
    godwit.run(config, ranks=1, settings={"plasma.species.ions": "null",
                                          "plasma.file_fields": "correct"})
    (godwit.folder / "first/snapshots/step_000010.h5").unlink()
    assert whole["digest"] in godwit("digest", "again/checkpoints/step_000020.h5", ranks=1).stdout


def test_a_drawn_species_does_not_make_the_files_order_matter(godwit):
    def digest(ranks):
        godwit.run(write_config(godwit, UNEVEN), ranks=ranks, out=f"first{ranks}",
                   settings={"time.steps": 5, "output.snapshot_every": 5})
        config = {**UNEVEN, "time": {"steps": 0, "dt": 0.05}, "plasma": {
            **UNEVEN["plasma"], "file": f"first{ranks}/snapshots/step_000005.h5",
            "file_fields": "correct",
            "species": {"beam": {"from_file": False, "density": 0.01}, "electrons": {}}}}
        return godwit.run(write_config(godwit, config), ranks=1)["digest"]

    assert digest(1) == digest(3)


def write_si_file(path, weights):
    """Cold electrons of 1e24 / m^3 on a line of 4 skin depths, displaced by 0.001 sin kx."""
    skin_depth, light, mass = 5.3140933e-6, 299792458, 9.1093837e-31
    x = (np.arange(128) + 0.5) / 32
    with h5py.File(path, "w") as file:
        for key, value in (("openPMD", "1.1.0"), ("basePath", "/data/%T/"),
                           ("particlesPath", "particles/")):
            file.attrs[key] = np.bytes_(value)
        group = file.create_group("data/0/particles/Electrons")
        group["position/x"] = (x + 0.001 * np.sin(math.pi / 2 * x)) * skin_depth
        group["momentum/x"] = np.zeros(128)
        group["momentum/y"] = np.full(128, 1e-4 * mass * light)
        group["mass"] = np.full(128, mass)
        group["charge"] = np.full(128, -1.602176634e-19)
        group["weighting"] = weights * 1e24 * skin_depth / 32


def test_a_file_in_si_units_oscillates_at_its_plasma_frequency(godwit):
    config = write_config(godwit, {
        "model": "plasma", "domain": {"cells": [32, 1, 1], "upper": [4, 1, 1]},
        "time": {"steps": 25, "dt": math.pi / 50}, "output": {"diagnostics_every": 25},
        "plasma": {"file": "si.h5", "file_density": 1e24, "file_fields": "ignore",
                   "species": {"e": {"file_species": "Electrons"}}}})
    write_si_file(godwit.folder / "si.h5", np.ones(128))
    species = godwit.run(config)["config"]["plasma"]["species"]["e"]
    assert [species[key] for key in ("charge", "mass", "density")] == pytest.approx([-1, 1, 1])
    first, last = godwit.diagnostics()
    # E is 0.001 sin kx. A quarter of a period later, it has changed places with the drift along y.
    assert float(first["electric_energy"]) == pytest.approx(1e-6, rel=0.01)
    assert float(first["kinetic_energy"]) == pytest.approx(2e-8, rel=0.01)
    assert float(last["electric_energy"]) == pytest.approx(2e-8, rel=0.05)

    assert "set plasma.file_fields to ignore" in godwit.error(
        config, ranks=1, settings={"plasma.file_fields": "read"})
    write_si_file(godwit.folder / "si.h5", np.repeat([1, 2], 64))
    assert "must have the same" in godwit.error(config)


def root(function, low, high):
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if function(middle) * function(low) > 0 else (low, middle)
    return low


def shipped(name):
    config = yaml.safe_load((CONFIGS / name).read_text())
    return config, config["plasma"], config["expect"]


def test_weibel_expects_the_root_of_the_dispersion_relation():
    config, plasma, expect = shipped("weibel.yaml")
    k = 2 * math.pi / config["domain"]["upper"][0]
    cold, hot, _ = map(float, plasma["species"]["electrons"]["temperature"])

    def dispersion(rate):
        z = rate / (k * math.sqrt(2 * cold))
        response = 1 - math.sqrt(math.pi) * z * math.exp(z * z) * math.erfc(z)
        return rate**2 + k**2 + 1 - hot / cold * response

    assert expect["growth_rate"]["value"] == pytest.approx(root(dispersion, 1e-3, 0.2), rel=1e-3)


def test_the_shock_expects_the_rankine_hugoniot_conditions():
    _, plasma, expect = shipped("shock.yaml")
    v, b = -plasma["species"]["electrons"]["drift"][0], plasma["magnetic_field"][2]
    matter, field = 2 / math.sqrt(1 - v * v), b * b * (1 + v * v) / 2
    flux = (matter + b * b) * v

    def energy_gain(speed):
        """Behind the shock is a Maxwell-Juettner gas at rest, in the two dimensions across B."""
        jump = 1 + v / speed
        magnetic = (jump * b)**2 / 2
        t = (matter * v * v + field + speed * flux - magnetic) / (2 * jump)
        return speed * (2 * jump * (2 * t + 1 / (1 + t)) + magnetic - matter - field) - flux

    speed = root(energy_gain, 0.6, 0.9)
    assert expect["shock_speed"]["value"] == pytest.approx(speed, rel=1e-3)
    assert expect["density_jump"]["value"] == pytest.approx(1 + v / speed, rel=1e-3)


def test_a_sheet_out_of_equilibrium_does_not_keep_its_width(godwit):
    settings = {"domain.cells": [192, 1, 1], "time.steps": 500}
    for name in ("electrons", "positrons"):
        settings[f"plasma.species.{name}.temperature"] = 0.005
    assert godwit.run("harris.yaml", ranks=1, settings=settings)["figures"]["sheet_width"] < 0.85


def test_light_in_the_vacuum_beside_a_dense_slab_keeps_its_energy(godwit):
    slab = {"density": 50, "region": {"lower": [9.9, 0, 0], "upper": [10.1, 1, 1]}}
    report = godwit.run(write_config(godwit, {
        "model": "plasma", "time": {"steps": 100, "dt": 0.08},
        "domain": {"cells": [200, 1, 1], "cell_size": [0.1, 1, 1]},
        "plasma": {"wave_field": [0, 0.1, 0], "mode": [2, 0, 0],
                   "species": {"e": slab, "i": {**slab, "charge": 1, "mass": 1e6}}}}), ranks=1)
    assert abs(report["figures"]["energy_drift"]) < 1e-3


@pytest.mark.skipif(SANITIZED, reason="full sizes take too long under the sanitizers")
@pytest.mark.parametrize("config, steps", [("harris.yaml", 50), ("shock.yaml", 1000)])
def test_balancing_evens_out_the_shipped_uneven_problems(godwit, config, steps):
    def imbalance(enabled):
        # With `urgent`, blocks move whatever the clock says.
        settings = {"time.steps": steps, "balance.enabled": enabled, "balance.urgent": 1.1}
        return godwit.run(config, ranks=2, settings=settings)["imbalance"]

    assert imbalance("true") < 1.4 < imbalance("false")
