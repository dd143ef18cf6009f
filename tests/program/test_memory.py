import pytest
from conftest import ON_GPU, SANITIZED

pytestmark = [pytest.mark.skipif(SANITIZED, reason="the sanitizers have memory of their own"),
              pytest.mark.skipif(ON_GPU, reason="the report's peak is the host's memory")]
COUNT = 2_000_000  # Enough to outweigh the rounding of each column to huge pages.
CLUMPS = {
    "a tour of all blocks": {
        "domain.cells": [800, 4, 4], "particles.upper": [20, 4, 4], "drift.velocity": [50, 0, 0]},
    "a knot that outruns its blocks": {
        "domain.cells": [128] * 3, "particles.upper": [3, 3, 3], "drift.velocity": [9, 9, 9]},
}


@pytest.mark.parametrize("balance", ["true", "false"])
@pytest.mark.parametrize("clump", CLUMPS.values(), ids=CLUMPS)
def test_memory_follows_the_particles(godwit, clump, balance):
    def run(count):
        return godwit.run("clump.yaml", ranks=8, settings={
            **clump, "particles.count": count, "time.steps": 16, "balance.enabled": balance})

    empty, full = run(0), run(COUNT)
    # A particle that moves is in the sender's store and lists, and in the receiver's store.
    added = full["peak_node_memory_bytes"] - empty["peak_node_memory_bytes"]
    assert 64 * COUNT < added < 3.6 * 64 * COUNT
    assert full["peak_memory_bytes"] < full["peak_node_memory_bytes"]
