"""A CPU build with a GPU's plain driver, atomic deposits and messages through host memory."""
import os

import pytest
from conftest import CONFIGS, PROBLEMS, SANITIZED


@pytest.fixture
def use_gpu_shapes(monkeypatch):
    return lambda: monkeypatch.setenv("GODWIT", os.environ["GODWIT_GPU_SHAPES"])


@pytest.mark.parametrize("config, settings", PROBLEMS.values(), ids=PROBLEMS)
def test_the_plain_driver_has_the_tuned_one_s_answer(godwit, use_gpu_shapes, config, settings):
    def answer(ranks, *arguments, **more):
        report = godwit.run(config, *arguments, ranks=ranks,
                            settings={**settings, "output.diagnostics_every": 1, **more})
        return report["digest"], godwit.diagnostics(), report["build"]["device"]

    *tuned, _ = answer(2, **{"checkpoint.every": 10})
    use_gpu_shapes()
    *plain, device = answer(3, "--restart", "out/checkpoints/step_000020.h5")
    assert plain == tuned
    assert "GPU's kernel shapes" in device or "thread" not in device
    assert answer(1)[:2] == tuple(tuned)
    assert answer(2, **{"gpu.deposits": "atomics", "gpu.exact_phases": "true"})[:2] == tuple(tuned)
    assert answer(3, **{"exchange.part_bytes": 1024})[:2] == tuple(tuned)
    direct = {"exchange.part_bytes": 1024, "exchange.gpu_aware": "on"}
    assert answer(2, **direct)[:2] == tuple(tuned)
    for protocol in ("neighbor", "staged", "adjacent", "node"):
        assert answer(5, **{"exchange.protocol": protocol})[:2] == tuple(tuned)


@pytest.mark.parametrize("cells", [[9, 7, 5], [9, 1, 5]])
def test_a_plasma_with_crowded_cells_has_the_plain_driver_s_answer(godwit, use_gpu_shapes, cells):
    config, settings = PROBLEMS["plasma"]
    settings = {**settings, "domain.cells": cells, "plasma.mode": [1, 0, 0],
                "domain.boundary": "[periodic, periodic, [reflect, absorb]]",
                "plasma.species.electrons.per_cell": 40}
    tuned = godwit.run(config, ranks=3, settings=settings)["digest"]
    use_gpu_shapes()
    assert godwit.run(config, ranks=1, settings=settings)["digest"] == tuned


@pytest.mark.skipif(SANITIZED, reason="full sizes take too long under the sanitizers")
@pytest.mark.parametrize("config", ["clump.yaml", "prk.yaml", "vortex.yaml", "two-stream.yaml"])
def test_the_plain_driver_gives_a_shipped_digest(godwit, use_gpu_shapes, config):
    use_gpu_shapes()
    checks = {check["name"]: check["verdict"] for check in godwit.run(CONFIGS / config)["checks"]}
    assert checks["expected_digest"] == "PASSED"
