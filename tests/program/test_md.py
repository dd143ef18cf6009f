"""The md model, against a double loop over all pairs and against closed forms."""
import h5py
import numpy as np
import pytest
import yaml
from conftest import CONFIGS, PROBLEMS
from scripting import tool
from studying import Study

MELT, SMALL = PROBLEMS["md"]


def snapshot(godwit, step, out="out"):
    """The positions and the velocities, in the order of the ids."""
    with h5py.File(godwit.folder / out / "snapshots" / f"step_{step:06}.h5") as file:
        atoms = file[f"data/{step}/particles/atoms"]
        order = np.argsort(atoms["id"][:])
        return [np.stack([atoms[record][axis][:][order] for axis in "xyz"], axis=1)
                for record in ("position", "velocity")]


def double_loop(x, periods, cutoff):
    """The forces, the energy and the virial. A period is 0 between walls."""
    apart = x[:, None] - x[None]
    apart -= periods * np.round(apart / np.where(periods > 0, periods, 1))
    r2 = (apart ** 2).sum(axis=2)
    np.fill_diagonal(r2, np.inf)
    per_r6 = np.where(r2 < cutoff ** 2, r2 ** -3, 0)
    virial = 48 * per_r6 ** 2 - 24 * per_r6
    return ((virial / r2)[..., None] * apart).sum(axis=1), \
        2 * (per_r6 ** 2 - per_r6).sum(), virial.sum() / 2


def listed(godwit, atoms, side=10, boundary="periodic", **time):
    """Writes a config for some (position, velocity), and returns its path."""
    path = godwit.folder / "listed.yaml"
    path.write_text(yaml.safe_dump({
        "model": "md", "time": {"steps": 1, **time},
        "domain": {"cells": [4] * 3, "upper": [side] * 3, "boundary": boundary},
        "particles": {"list": [{"position": list(map(float, x)), "velocity": list(map(float, v))}
                               for x, v in atoms]}}))
    return path


@pytest.mark.parametrize("ranks, cells, density, cutoff, more", [
    (1, [4, 4, 3], 0.8442, 2.5, {"md.skin": 0.2}),
    (5, [5, 5, 5], 0.8442, 4, {"domain.boundary": "[periodic, reflect, periodic]"}),
    (3, [4, 3, 3], 0.05, 3, {"md.skin": 0.05, "md.temperature": 30}),
    (2, [4000] * 3, 0.8442, 2.5, {"md.droplet": "{lower: [0, 0, 2], upper: [3, 4, 6]}"})])
def test_every_step_has_the_forces_of_a_double_loop(godwit, ranks, cells, density, cutoff, more):
    dt, steps = 0.005, 24
    report = godwit.run(MELT, ranks=ranks, settings={
        "domain.cells": cells, "md.density": density, "md.cutoff": cutoff, "md.temperature": 3,
        "time.steps": steps, "output.snapshot_every": steps, "output.diagnostics_every": 1, **more})
    assert report["verdict"] == "PASSED"
    assert report["peak_memory_bytes"] < 2e9
    sides = np.array(cells) * (4 / density) ** (1 / 3)
    periods = sides * [1, "domain.boundary" not in more, 1]
    x, v = snapshot(godwit, 0)
    for step, row in enumerate(godwit.diagnostics()):
        force, energy, virial = double_loop(x, periods, cutoff)
        v += (step > 0) * dt / 2 * force
        squares = (v ** 2).sum()
        expected = {"potential_energy": energy, "kinetic_energy": squares / 2,
                    "total_energy": energy + squares / 2, "temperature": squares / (3 * len(x) - 3),
                    "pressure": (squares + virial) / (3 * sides.prod())}
        assert {key: float(row[key]) for key in expected} == pytest.approx(expected, 1e-7, 0)
        if step < steps:
            v += dt / 2 * force
            x += dt * v
            beyond = (periods == 0) & ((x < 0) | (x > sides))
            x, v = np.where(beyond, 2 * x.clip(0, sides) - x, x), np.where(beyond, -v, v)
    found_x, found_v = snapshot(godwit, steps)
    assert abs(found_x - x % sides).max() < 1e-8
    assert abs(found_v - v).max() < 1e-7


def test_the_lattice_has_its_energy_pressure_and_temperature(godwit):
    godwit.run(MELT, settings={"domain.cells": [4, 5, 6], "time.steps": 0,
                               "output.snapshot_every": 1})
    # The fcc shells within the cutoff are at the square roots of 1 to 4 times the least distance.
    per_r6 = (np.arange(1, 5) * (4 / 0.8442) ** (2 / 3) / 2) ** -3
    pairs = np.array([12, 6, 24, 12]) / 2
    row = godwit.diagnostics()[0]
    assert float(row["temperature"]) == pytest.approx(1.44, 1e-12)
    assert float(row["potential_energy"]) / 480 == pytest.approx(
        pairs @ (4 * per_r6 ** 2 - 4 * per_r6), 1e-10)
    assert float(row["pressure"]) == pytest.approx(
        0.8442 * (1.44 * 479 / 480 + pairs @ (16 * per_r6 ** 2 - 8 * per_r6)), 1e-10)
    assert abs(snapshot(godwit, 0)[1].sum(axis=0)).max() < 1e-9


def test_the_integrator_is_of_second_order(godwit):
    def end(steps):
        trio = [([5, 5, 5], [0.3, 0, 0]), ([6.2, 5, 5], [0, 0.4, 0]), ([5.5, 6, 5], [0, 0, 0.2])]
        godwit.run(listed(godwit, trio, steps=steps, dt=0.4 / steps), ranks=1,
                   settings={"output.snapshot_every": steps})
        return np.concatenate(snapshot(godwit, steps))

    coarse, middle, fine = map(end, (50, 100, 200))
    assert np.linalg.norm(coarse - middle) / np.linalg.norm(middle - fine) == pytest.approx(4, 0.02)


def test_neither_the_skin_nor_the_output_changes_the_answer(godwit):
    def answer(ranks, **more):
        report = godwit.run(MELT, ranks=ranks, settings={
            **SMALL, "output.track": list(range(0, 560, 7)), **more})
        return report["digest"], godwit.diagnostics(), godwit.diagnostics(name="tracks.csv")

    expected = answer(1, **{"md.skin": 0})
    assert answer(2, **{"md.skin": 8}) == expected
    assert answer(3, **{"md.skin": 0.13, "exchange.protocol": "adjacent"}) == expected
    assert answer(3, **{"output.snapshot_every": 3, "checkpoint.every": 7}) == expected


def test_a_sudden_collision_is_not_missed(godwit):
    """A step of these atoms is longer than any before it, so no rebuild was planned for it."""
    atoms = [([4.7, 5, 5], [0, 0, 0]), ([5.35, 5, 5], [0, 0, 0]), ([7.95, 5, 5], [0, 0, 0])]
    config = listed(godwit, atoms, side=20, steps=3, dt=0.005)
    digests = {godwit.run(config, status=1, settings={"md.skin": skin})["digest"]
               for skin in (0, 0.05, 5)}
    assert len(digests) == 1


def test_a_run_goes_on_from_a_snapshot(godwit):
    whole = godwit.run(MELT, settings={**SMALL, "output.snapshot_every": 10})
    side = (4 / 0.8442) ** (1 / 3)
    rest = godwit.run(MELT, ranks=3, out="rest", settings={
        **SMALL, "time.steps": 15, "md.density": "null", "md.temperature": "null",
        "domain.cell_size": [side] * 3,
        "particles.file": godwit.folder / "out/snapshots/step_000010.h5"})
    assert rest["particles"] == whole["particles"]
    assert float(godwit.diagnostics("rest")[-1]["kinetic_energy"]) == pytest.approx(
        float(godwit.diagnostics()[-1]["kinetic_energy"]), 1e-9)


def test_a_run_can_be_plotted_and_studied(godwit):
    godwit.run(MELT, settings={**SMALL, "output.snapshot_every": 25})
    tool("plot", "out", cwd=godwit.folder)
    assert len(list((godwit.folder / "out").rglob("*.png"))) >= 2

    study = Study(godwit.folder / "study")
    (study.folder / "small.yaml").write_text(
        "model: md\ndomain: {cells: [4, 4, 4]}\ntime: {steps: 8}\n")
    study.write(vary={"md.skin": [0.1, 0.5]})
    assert "All good runs share the digest" in study()


@pytest.mark.parametrize("count", [0, 1])
def test_ranks_and_the_whole_box_may_be_empty(godwit, count):
    config = listed(godwit, [([1, 2, 3], [9, -8, 7])], boundary="reflect", steps=300)
    settings = {} if count else {"particles.count": 0}
    assert godwit.run(config, ranks=3, settings=settings)["verdict"] == "PASSED"


def test_a_long_step_fails_the_energy_check(godwit):
    pair = [([5, 5, 5], [0, 0, 0]), ([5.95, 5, 5], [0, 0, 0])]
    report = godwit.run(listed(godwit, pair, steps=3, dt=0.05), status=1)
    failed = [check["name"] for check in report["checks"] if check["verdict"] != "PASSED"]
    assert failed == ["energy"]


@pytest.mark.parametrize("settings, status, message", [
    ({"md.cutoff": 3.4}, 2, "md.cutoff: is more than half the periodic box"),
    ({"md.density": 7}, 2, "md.density: is so high that the atoms overlap"),
    ({"domain.boundary": "[reflect, [reflect, absorb], reflect]"}, 2, "no wall may absorb"),
    ({"domain.cell_size": [1, 1, 1]}, 2, "which md.density sets"),
    ({"particles.count": 5}, 2, "md.density: has no effect"),
    ({"particles": "{count: 2e5, distribution: gaussian, sigma: [0, 0, 0]}", "md.density": "null",
      "md.cutoff": 2}, 2, "atoms overlap at the start"),
    ({"time.dt": 0.05}, 1, "time.dt = 0.05 is too long"),
    ({"time.dt": 1000}, 1, "would move by 0.6 or more in one step")])
def test_a_fault_is_named(godwit, settings, status, message):
    assert message in godwit.error(CONFIGS / MELT, status=status, settings={**SMALL, **settings})


def test_atoms_cannot_pass_through_each_other(godwit):
    atoms = [([5.1, 5, 5], [190, 0, 0]), ([9.95, 5, 5], [-190, 0, 0])]
    assert "would move by" in godwit.error(listed(godwit, atoms, side=20, steps=5, dt=0.005),
                                           status=1)


def test_an_atom_on_the_upper_wall_starts_with_its_given_velocity(godwit):
    godwit.run(listed(godwit, [([10, 5, 5], [-1, 0, 0])], side=10, steps=1),
               settings={"domain.boundary": "reflect", "output.snapshot_every": 1})
    x, v = snapshot(godwit, 0)
    assert 10 - 1e-9 < x[0, 0] < 10 and v[0, 0] == -1


def test_a_thin_gas_needs_no_memory_for_neighbours(godwit):
    settings = {**SMALL, "domain.cells": [20] * 3, "md.density": 1e-6, "md.cutoff": 30}
    assert " MB in all" in godwit("check", CONFIGS / MELT, ranks=1, settings=settings).stdout


def test_atoms_that_overlap_across_a_periodic_face_are_found(godwit):
    config = listed(godwit, [([3, 3, 3], [0] * 3), ([0.2, 5, 5], [0] * 3), ([9.9, 5, 5], [0] * 3)])
    assert "overlap at the start: near atom" in godwit.error(config)
