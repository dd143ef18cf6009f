"""docs/specification.md is enough to get Godwit's bits."""

import re

import h5py
import numpy as np
import pytest
from conftest import ODD_DOMAIN, PROBLEMS, ROOT

TEXT = (ROOT / "docs/specification.md").read_text()
SPEC = {}
exec("\n".join(re.findall(r"```python\n(.*?)```", TEXT, re.S)), SPEC)


def names_in_table(model):
    """The model's records and meshes, from the page's table of the state."""
    cells = re.search(rf"^\| {model} \|[^|]*\|([^|]*)\|([^|]*)\|$", TEXT, re.M).groups()
    records, meshes = (re.findall(r"`(\w+)`", cell) for cell in cells)
    return ["position", "id", *records], meshes


def components(record):
    if isinstance(record, h5py.Dataset):
        return [record[:]]
    return [record[name][:] for name in sorted(record, key=lambda name: (len(name), name))]


def read(path):
    """Returns the config, and each species' and mesh's records as lists of arrays."""
    with h5py.File(path) as file:
        config = {key: value.decode().split() if isinstance(value, bytes) else value.tolist()
                  for key, value in file["parameters"].attrs.items()}
        config = {key: value[0] if len(value) == 1 else value for key, value in config.items()}
        records, meshes = names_in_table(config["model"])
        step, = file["data"].values()
        return (config,
                {name: {r: components(group[r]) for r in records if r in group}
                 for name, group in sorted(step.get("particles", {}).items())},
                {name: components(step["meshes"][name]) for name in meshes})


def digest_from_the_prose(species, meshes):
    """It uses none of the page's code."""
    def fold(h, words):
        h = (h ^ words) + np.uint64(0x9e3779b97f4a7c15)
        h = (h ^ h >> np.uint64(30)) * np.uint64(0xbf58476d1ce4e5b9)
        h = (h ^ h >> np.uint64(27)) * np.uint64(0x94d049bb133111eb)
        return h ^ h >> np.uint64(31)

    parts = [sum(records.values(), []) for records in species.values()]
    parts += [[np.arange(mesh[0].size), *mesh] for mesh in meshes.values()]
    total = 0
    for number, columns in enumerate(parts, 1):
        h = fold(np.zeros(columns[0].size, np.uint64), np.uint64(number))
        for column in columns:
            h = fold(h, column.ravel().view(np.uint64))
        total += int(h.sum())
    return f"{total % 2**64:016x}"


def as_dicts(species, meshes):
    return ({name: [{r: [c[i].item() for c in columns] for r, columns in records.items()}
                    for i in range(len(records["id"][0]))] for name, records in species.items()},
            {name: {cell[::-1]: [c[cell].item() for c in mesh]
                    for cell in np.ndindex(mesh[0].shape)}
             for name, mesh in meshes.items()})


def digest_of_dicts(species, meshes):
    def words(values):
        return [value if isinstance(value, int) else SPEC["bits"](value) for value in values]
    parts = [[words(sum(p.values(), [])) for p in each] for each in species.values()]
    parts += [[words([index, *values]) for index, values in enumerate(mesh.values())]
              for mesh in meshes.values()]
    return SPEC["digest"](parts)


def run(godwit, config, settings, steps):
    """Returns the digest after some steps, and the first and last states."""
    report = godwit.run(config, settings={**settings, "time.steps": steps,
                                          "output.snapshot_every": max(steps, 1)})
    return report["digest"], *(read(godwit.folder / f"out/snapshots/step_{step:06}.h5")
                               for step in (0, steps))


FEW = {"particles.count": 300}
MIRRORS = {**FEW, "domain.boundary": "reflect", "flow.gravity": [0, 3, -4]}
ENDS = {**FEW, "domain.boundary": "[[reflect, absorb], [absorb, reflect], [reflect, absorb]]"}
CASES = {
    "drift with ends that differ": ("drift", ENDS),
    "flow with ends that differ": ("flow", {**MIRRORS, **ENDS}),
    "drift": ("drift", FEW),
    "drift over many lengths": ("drift", {**FEW, "time.dt": 7.3,
                                          "domain.boundary": "[periodic, reflect, reflect]"}),
    "drift with a payload": ("drift", {**FEW, "drift.particle_bytes": 160}),
    "prk": ("prk", FEW),
    "prk backwards": ("prk", {**FEW, "prk.k": 20, "prk.m": -3}),
    "flow": ("flow", {**FEW, "flow.wave_amplitude": 0.7, "flow.heat_capacity_ratio": 0.3}),
    "flow between mirrors": ("flow", {**MIRRORS, "flow.response_time": 0.02}),
    "flow of tracers in a plane": ("flow", {**MIRRORS, "flow.response_time": 0,
                                            "domain.cells": [9, 1, 5]}),
    "plasma": ("plasma", {"domain.cells": [5, 6, 2], "plasma.species.electrons.per_cell": 2}),
    "plasma on a line": ("plasma", {"domain.cells": [1, 7, 1], "plasma.mode": [0, 1, 0]}),
    "plasma with a coarser scale": ("plasma", {"domain.cells": [17, 17, 15], "plasma.species":
                                               "{e: {temperature: 0.1, per_cell: 1, density: 3}}"}),
    **{f"plasma of shape {shape} in {cells}": ("plasma", {
        "plasma.shape": shape, "domain.cells": cells, "plasma.mode": [1, 0, 0],
        "plasma.species.electrons.per_cell": 1})
       for shape, cells in ((2, [5, 3, 2]), (3, [5, 3, 2]), (3, [6, 1, 5]))},
    "md": ("md", {"domain.cells": [3, 2, 3], "md.cutoff": 2.1, "md.temperature": 9}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_pages_steps_and_digest_are_godwits(godwit, case):
    model, changes = CASES[case]
    config, settings = PROBLEMS[model]
    steps = 2 if "coarser" in case else 4 if "shape" in case else 12
    expected, (config, *first), (_, *last) = run(godwit, config, {**settings, **changes}, steps)
    assert digest_from_the_prose(*last) == expected

    species, meshes = as_dicts(*first)
    extra = [len(species["particles"])] if model == "flow" else []
    for _ in range(steps):
        SPEC[f"{model}_step"](config, species, meshes, *extra)
    assert digest_of_dicts(species, meshes) == expected


@pytest.mark.parametrize("start", [
    {}, {"drift.speed": [0.3, 0, 7], "drift.particle_bytes": 160},
    {"particles.distribution": "gaussian", "particles.sigma": [0.5, 2, 0.3]},
    {"particles.distribution": "box", "particles.lower": [0, 0.2, 10],
     "particles.upper": [0.3, 1.2, 10.1]}])
def test_the_pages_random_numbers_are_godwits(godwit, start):
    settings = {**ODD_DOMAIN, **FEW, "seed": 2**62 + 12345, "drift.speed": 0.3,
                "drift.velocity": [1, -2, 0.1], **start}
    expected, (config, *_), _ = run(godwit, "drift.yaml", settings, 0)
    particles = [SPEC["drift_start"](config, id) for id in range(config["particles.count"])]
    assert digest_of_dicts({"particles": particles}, {}) == expected
