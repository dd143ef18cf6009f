"""`godwit check --fill`, and the shipped problems for a machine's acceptance."""

import math
import os
import re

import pytest
import yaml
from conftest import CONFIGS, ON_GPU

UNITS = {"kB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12, "PB": 1e15}


def check(godwit, config, *arguments, **options):
    """Returns the text, the config in it, and the bytes of the fullest block."""
    text = godwit("check", CONFIGS / config, *arguments, ranks=1, **options).stdout
    number, unit = re.search(r"(\S+) (\w+) in the fullest", text).groups()
    return text, yaml.safe_load(text), float(number) * UNITS[unit]


def cell_sizes(config):
    domain = config["domain"]
    return [(b - a) / n for a, b, n in zip(domain["lower"], domain["upper"], domain["cells"])]


def per_cell(config):
    return config.get("particles", {}).get("count", 0) / math.prod(config["domain"]["cells"])


@pytest.mark.parametrize("config", sorted(path.name for path in CONFIGS.glob("*.yaml")))
def test_every_shipped_config_fills_a_stated_memory(godwit, config):
    _, before, _ = check(godwit, config)
    _, after, needs = check(godwit, config, "--ranks", 4, "--fill", "75%", "--memory", "80 GB")
    assert 0.85 * 60e9 < needs <= 60e9
    assert cell_sizes(after) == pytest.approx(cell_sizes(before), rel=1e-12)
    assert per_cell(after) == pytest.approx(per_cell(before), rel=1e-6)
    assert "expect" not in after


def test_the_sized_config_runs_alike_on_any_ranks(godwit):
    text, config, _ = check(godwit, "drift.yaml", "--fill", 0.5, "--memory", "20MB",
                            settings={"time.steps": 2, "drift.particle_bytes": 128})
    # A GPU also takes memory for the list of leavers, and for an eighth more particles.
    each = (128 + 8) * 9 / 8 if ON_GPU else 128
    assert 0.85e7 < each * config["particles"]["count"] <= 1e7
    path = godwit.folder / "sized.yaml"
    path.write_text(text)
    assert godwit.run(path, ranks=1)["digest"] == godwit.run(path, ranks=3)["digest"]


def test_more_ranks_than_the_given_grid_has_cells(godwit):
    _, config, needs = check(godwit, "landau.yaml", "--ranks", 1000, "--fill", 1, "--memory", "1GB")
    assert 0.95e9 < needs <= 1e9 and config["domain"]["cells"][1:] == [1, 1]


def test_the_default_is_this_machines_memory_shared_among_the_ranks(godwit):
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    one, four = (check(godwit, "drift.yaml", "--fill", 0.5, "--ranks", n)[2] for n in (1, 4))
    assert one <= 0.503 * physical and 4 * four == pytest.approx(one, rel=0.1)


def test_where_the_particles_start_grows_with_the_domain(godwit):
    _, clump, _ = check(godwit, "clump.yaml", "--fill", 1, "--memory", "8GiB")
    length, *sides = clump["domain"]["upper"]
    assert clump["particles"]["upper"] == pytest.approx([length * 100 / 1024, *sides])
    _, prk, _ = check(godwit, "prk.yaml", "--fill", 1, "--memory", 4e9,
                      settings={"prk.distribution": "patch", "prk.patch": [0, 499, 500, 999]})
    side = prk["domain"]["cells"][0]
    assert prk["prk"]["patch"] == [0, side // 2 - 1, side // 2, side - 1]


@pytest.mark.parametrize("arguments, message", [
    (["--fill", 80], "--fill: expected a share"), (["--fill", "nan"], "--fill: expected a share"),
    (["--fill", 1, "--memory", "80G"], "--memory: expected a size"),
    (["--memory", "80GB"], "requires --fill"),
    (["--fill", 1, "--memory", 80], "allows a rank 80 B, but the smallest grid needs"),
    (["--fill", 1, "--ranks", 3, "--set", "domain.ranks=[2, 1, 1]"], "to be sized for 3"),
    (["--fill", 1, "--memory", "1e6PB"], "particles.count"),
    (["--fill", 1, "--set", "particles.list=[{position: [1, 1, 1]}]"], "given one by one")])
def test_what_cannot_be_sized_is_refused(godwit, arguments, message):
    assert message in godwit.error("check", CONFIGS / "drift.yaml", *arguments, ranks=1)


def test_the_target_problem_fits_its_machine(godwit):
    text, _, needs = check(godwit, "ladder/plasma-10000-nodes.yaml", "--ranks", 40000)
    assert "16777216000000 particles" in text and 30e9 < needs < 50e9
