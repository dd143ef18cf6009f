"""The keys that shape a run's traffic: the size of a particle, its speeds and the grid of ranks."""
import itertools
import xml.etree.ElementTree as ElementTree

import h5py
import numpy as np
import pytest
import yaml
from conftest import CONFIGS, ON_GPU, PROBLEMS

DRIFT, SMALL = PROBLEMS["drift"]


def payload_of(particle, component):
    def mix(running, word):
        h = ((running ^ word) + 0x9e3779b97f4a7c15) % 2**64
        h = (h ^ h >> 30) * 0xbf58476d1ce4e5b9 % 2**64
        h = (h ^ h >> 27) * 0x94d049bb133111eb % 2**64
        return h ^ h >> 31

    return (mix(mix(0, int(particle)), component) >> 11) / 2**53


def resolved(godwit, settings, *arguments):
    return yaml.safe_load(
        godwit("check", CONFIGS / DRIFT, *arguments, ranks=1, settings=settings).stdout)


@pytest.mark.parametrize("size, names", [
    (72, ["payload"]), (80, ["payload/x", "payload/y"]),
    (160, [f"payload/c{c}" for c in range(12)])])
def test_the_payload_travels_and_is_in_every_file(godwit, size, names):
    report = godwit.run(DRIFT, ranks=3, settings={
        **SMALL, "domain.boundary": "periodic", "drift.particle_bytes": size,
        "output.snapshot_every": 25, "output.track": [7]})
    assert {check["name"]: check["value"] for check in report["checks"]}["payload"] == 0
    assert 3 * report["bytes_per_step"] == pytest.approx(size * 5000 * report["migrated_fraction"])
    with h5py.File(godwit.folder / "out/snapshots/step_000025.h5") as file:
        species = file["data/25/particles/particles"]
        for c, name in enumerate(names):
            assert list(species[name][:]) == [payload_of(i, c) for i in species["id"][:]]
    series = ElementTree.parse(godwit.folder / "out/snapshots/particles.xmf")
    flat = [name.replace("/", "_") for name in names]
    assert set(flat) <= {attribute.get("Name") for attribute in series.iter("Attribute")}
    last = godwit.diagnostics(name="tracks.csv")[-1]
    assert [float(last[name]) for name in flat] == [payload_of(7, c) for c in range(len(flat))]


def test_a_changed_payload_is_found_by_compare_and_by_a_restart(godwit):
    settings = {**SMALL, "drift.particle_bytes": 160, "checkpoint.every": 20}
    digest = godwit.run(DRIFT, settings=settings)["digest"]
    assert digest != godwit.run(DRIFT, settings=SMALL, out="plain")["digest"]
    good = godwit.folder / "out/checkpoints/step_000020.h5"
    again = godwit.run(DRIFT, "--restart", good, ranks=3, settings=settings, out="again")
    assert again["digest"] == digest
    assert "drift.particle_bytes: is '64', but '160' there" in godwit.error(
        CONFIGS / DRIFT, "--restart", good, settings=SMALL)

    bad = godwit.folder / "bad.h5"
    bad.write_bytes(good.read_bytes())
    with h5py.File(bad, "r+") as file:
        file["data/20/particles/particles/payload/c11"][3] = 2
    assert "payload" in godwit("compare", good, bad, status=1).stdout
    assert "damaged" in godwit.error(CONFIGS / DRIFT, "--restart", bad, settings=settings)


def test_particles_from_a_file_get_the_payload_of_their_own_ids(godwit):
    godwit.run(DRIFT, settings={**SMALL, "output.snapshot_every": 25}, out="first")
    report = godwit.run(DRIFT, settings={
        **SMALL, "particles.count": "null", "drift.particle_bytes": 96,
        "particles.file": godwit.folder / "first/snapshots/step_000025.h5"})
    assert report["particles"] > 0 and "payload" in [check["name"] for check in report["checks"]]


def test_the_memory_estimate_counts_the_payload(godwit):
    output = godwit("check", CONFIGS / DRIFT, ranks=1, settings={"drift.particle_bytes": 200})
    # A GPU has an eighth to spare, and a list of leavers.
    assert f"about {936 if ON_GPU else 800} MB in all" in output.stdout


def test_each_axis_has_its_own_speed(godwit):
    godwit.run(DRIFT, settings={**SMALL, "drift.speed": [2, 0, 0.5], "drift.velocity": [0, 3, 1],
                                "time.steps": 0, "output.snapshot_every": 1})
    with h5py.File(godwit.folder / "out/snapshots/step_000000.h5") as file:
        velocity = file["data/0/particles/particles/velocity"]
        ranges = [[velocity[axis][:].min(), velocity[axis][:].max()] for axis in "xyz"]
    assert np.array(ranges) == pytest.approx(np.array([[-2, 2], [3, 3], [0.5, 1.5]]), abs=0.01)


@pytest.mark.parametrize("settings, same", [
    ({"drift.speed": [1, 1, 1]}, True), ({"drift.particle_bytes": 64}, True),
    ({"domain.ranks": [1, 3, 2]}, True), ({"drift.speed": [1, 1, 2]}, False),
    ({"drift.particle_bytes": 72}, False)])
def test_an_expected_digest_is_dropped_only_for_another_problem(godwit, settings, same):
    assert ("expect" in resolved(godwit, settings)) == same


def test_a_grid_of_ranks_has_the_blocks_of_a_cartesian_communicator(godwit):
    settings = {**SMALL, "domain.lower": [0, 0, 0], "domain.upper": [9, 7, 5],
                "checkpoint.every": 20}
    digest = godwit.run(DRIFT, ranks=1, settings=settings, out="plain")["digest"]
    report = godwit.run(DRIFT, ranks=6, settings={**settings, "domain.ranks": [2, 1, 3]})
    assert report["digest"] == digest
    checkpoint = godwit.folder / "out/checkpoints/step_000020.h5"
    with h5py.File(checkpoint) as file:
        offset = file["data/20/particles/particles/particlePatches/offset"]
        corners = np.round([offset[axis][:] for axis in "xyz"]).T.tolist()
    assert corners == [list(corner) for corner in itertools.product([0, 5], [0], [0, 2, 4])]
    stored = godwit.run(DRIFT, ranks=1, settings={**settings, "time.steps": 20}, out="short")
    assert stored["digest"] in godwit("digest", checkpoint, ranks=1).stdout
    for name, more in {"other": {"domain.ranks": [1, 2, 1]}, "none": {}}.items():
        assert godwit.run(DRIFT, "--restart", checkpoint, settings={**settings, **more},
                          out=name)["digest"] == digest


def test_a_grid_of_ranks_sets_the_totals_of_a_config_given_per_rank(godwit):
    config = resolved(godwit, {"domain.ranks": [4, 2, 1], "domain.cells_per_rank": [3, 1, 5],
                               "particles.per_rank": 10})
    assert config["domain"]["cells"] == [12, 2, 5] and config["particles"]["count"] == 80
    assert config["balance"]["enabled"] is False


@pytest.mark.parametrize("settings, part", [
    ({"domain.ranks": [2, 2, 2]}, "2 x 2 x 2 is 8, but the number of ranks is 4"),
    ({"domain.ranks": ["1e8"] * 3}, "at most 100000000 ranks in all"),
    ({"domain.ranks": [4, 1]}, "a list of three"),
    ({"domain.ranks": [1, 1, 4], "domain.cells": [9, 9, 3]}, "than cells (3) along z"),
    ({"domain.ranks": [2, 2, 1], "balance.enabled": "true"}, "cannot be true with domain.ranks"),
    ({"drift.speed": [1, -1, 1]}, "drift.speed"),
    ({"drift.particle_bytes": 56}, "from 64 to 65536"),
    ({"drift.particle_bytes": 100}, "such as 96 or 104")])
def test_a_bad_value_is_refused(godwit, settings, part):
    assert part in godwit.error("check", CONFIGS / DRIFT, "--ranks", 4, ranks=1, settings=settings)
