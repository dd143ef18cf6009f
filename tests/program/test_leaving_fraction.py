import re

import pytest
from conftest import CONFIGS

BOX = {"domain.cells": [24, 18, 10], "domain.lower": [-1, 0, 5], "domain.cell_size": [0.5, 1, 2],
       "particles.count": "1e5", "time.steps": 40, "time.dt": 0.5, "balance.enabled": "false"}
DRIFTS = {
    "slow": (4, {"drift.speed": 0.1}),
    "further than a block": (6, {"drift.speed": 20}),
    "many times round": (3, {"drift.speed": 3072}),
    "a mean velocity": (5, {"drift.speed": [0.5, 1, 0], "drift.velocity": [1, -0.4, 2]}),
    "a beam": (2, {"drift.speed": 0, "drift.velocity": [31, 0, 0]}),
    "mirrors": (8, {"domain.boundary": "reflect", "drift.speed": 2}),
    "a beam between mirrors": (3, {"domain.boundary": "reflect", "drift.speed": 0.1,
                                   "drift.velocity": [0.5, -0.3, 0]}),
    "absorbing walls": (4, {"domain.boundary": "absorb", "drift.speed": 4, "time.steps": 300}),
    "every wall": (6, {"domain.boundary": "[absorb, reflect, periodic]", "drift.speed": 1,
                       "drift.velocity": [0.7, 3, 0], "domain.ranks": [3, 2, 1]}),
    "ends that differ": (6, {"domain.boundary": "[[reflect, absorb], [absorb, reflect], periodic]",
                             "drift.speed": 1, "drift.velocity": [-0.7, 0.2, 0],
                             "domain.ranks": [3, 2, 1]}),
    "a clump": (4, {"particles.distribution": "gaussian", "particles.sigma": [1.5, 3, 4],
                    "drift.speed": 0.5}),
}


def predicted(text, word="about"):
    return float(re.search(rf"leaving   {word} (\S+)%", text)[1]) / 100


def check(godwit, config, ranks, settings):
    return godwit("check", CONFIGS / config, "--ranks", ranks, ranks=1, settings=settings).stdout


@pytest.mark.parametrize("ranks, settings", DRIFTS.values(), ids=DRIFTS)
def test_check_predicts_the_fraction_that_drift_measures(godwit, ranks, settings):
    settings = {**BOX, **settings}
    measured = godwit.run("drift.yaml", ranks=ranks, settings=settings)["migrated_fraction"]
    assert measured > 0
    assert predicted(check(godwit, "drift.yaml", ranks, settings)) == pytest.approx(measured,
                                                                                    rel=0.02)


def test_the_prediction_for_many_ranks_is_the_closed_form(godwit):
    # Blocks of 16 cells a side, and a mean move of half a cell along each axis.
    text = check(godwit, "drift.yaml", 32768, {"domain.cells": [512] * 3})
    assert predicted(text) == pytest.approx(1 - (1 - 0.5 / 16)**3, rel=0.005)


@pytest.mark.parametrize("settings", [{"drift.speed": 0}, {"particles.count": 0}])
def test_nothing_is_predicted_to_leave_where_nothing_moves(godwit, settings):
    assert predicted(check(godwit, "drift.yaml", 7, settings)) == 0


@pytest.mark.parametrize("config, word, tolerance, settings", [
    ("prk.yaml", "about", 0.02, {"domain.cells": [30, 30, 1], "particles.count": "2e4",
                                 "prk.rho": 0.8, "prk.m": -4}),
    ("thermal-plasma.yaml", "very roughly", 0.4, {"domain.cells": [12, 12, 12]}),
    ("vortex.yaml", "very roughly", 0.6, {"domain.cells": [16, 16, 16], "particles.count": "2e4",
                                          "flow.field": "abc"})])
def test_the_banner_predicts_for_other_models(godwit, config, word, tolerance, settings):
    banner = godwit(CONFIGS / config, ranks=4, settings={
        **settings, "time.steps": 12, "balance.enabled": "false", "output.dir": "out"}).stdout
    assert predicted(banner, word) == pytest.approx(godwit.report()["migrated_fraction"],
                                                    rel=tolerance)
