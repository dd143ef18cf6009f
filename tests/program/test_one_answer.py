import pytest
from conftest import CONFIGS, ON_GPU, PROBLEMS, SANITIZED


@pytest.mark.parametrize("config, settings", PROBLEMS.values(), ids=PROBLEMS)
def test_the_answer_is_the_same_on_any_ranks_and_transport(godwit, config, settings):
    def answer(ranks, **more):
        report = godwit.run(config, ranks=ranks,
                            settings={**settings, "output.diagnostics_every": 1, **more})
        assert report["verdict"] == "PASSED"
        assert (report["migrated_fraction"] > 0) == (ranks > 1)
        return report["digest"], godwit.diagnostics()

    expected = answer(1)
    for ranks in (2, 8) if ON_GPU else (2, 3, 4, 7, 8, 27):  # A device's driver starts slowly.
        assert answer(ranks) == expected, ranks
    assert answer(3, **{"exchange.gpu_aware": "off"}) == expected
    assert answer(5, **{"balance.enabled": "false"}) == expected
    for protocol in ("pcx", "pex", "rma", "neighbor", "staged", "adjacent", "node"):
        assert answer(3 if ON_GPU else 5,
                      **{"exchange.protocol": protocol, "exchange.fan_out": 2}) == expected
    assert answer(1, seed=2)[0] != expected[0]


@pytest.mark.parametrize("config, settings", PROBLEMS.values(), ids=PROBLEMS)
def test_the_answer_is_the_same_on_any_threads(godwit, config, settings):
    if "OpenMP" not in godwit("--version", ranks=1).stdout:
        pytest.skip("this Kokkos has no threads")

    def answer(ranks, threads):
        report = godwit.run(config, ranks=ranks, env={"OMP_NUM_THREADS": str(threads)},
                            settings={**settings, "output.diagnostics_every": 1})
        assert f"{threads} thread" in report["build"]["device"]
        return report["digest"], godwit.diagnostics()

    assert answer(1, 1) == answer(1, 2) == answer(2, 3)


def test_a_job_large_enough_to_place_particles_in_stages_has_that_answer_too(godwit):
    config, settings = PROBLEMS["flow"]
    one, many = (godwit.run(config, ranks=ranks, settings=settings) for ranks in (1, 64))
    assert many["digest"] == one["digest"]


@pytest.mark.parametrize("config", ["drift.yaml", "vortex.yaml"])
@pytest.mark.parametrize("count", [0, 2])
def test_ranks_may_be_empty(godwit, config, count):
    settings = {"particles.count": count, "domain.cells": [4, 1, 1], "time.steps": 12}
    one, four = (godwit.run(config, ranks=ranks, settings=settings) for ranks in (1, 4))
    assert four["verdict"] == "PASSED"
    assert (four["digest"], four["particles"]) == (one["digest"], count)


@pytest.mark.skipif(SANITIZED, reason="full sizes take too long under the sanitizers")
@pytest.mark.parametrize("config", sorted(path.name for path in CONFIGS.glob("*.yaml")))
def test_a_shipped_config_gives_its_digest(godwit, config):
    checks = {check["name"]: check["verdict"] for check in godwit.run(config)["checks"]}
    assert checks["expected_digest"] == "PASSED"
