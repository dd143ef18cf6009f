"""The prk model, beside the Parallel Research Kernels' own MPI program if that is given."""

from harness import PEER_MALLOC, Harness, figure, median, ratio

# k, m, the distribution's keys, and the same for the peer's command line.
CASES: dict[str, tuple[int, int, dict[str, object], list[object]]] = {
    "geometric": (1, 2, {"prk.rho": 0.99}, [0.99]),
    "sinusoidal": (0, 1, {}, []),
    "patch": (1, 0, {"prk.patch": [0, 200, 100, 200]}, [0, 200, 100, 200]),
}


def compare(harness: Harness, name: str) -> str:
    k, m, keys, words = CASES[name]

    def godwit() -> float:
        report = harness.report("prk.yaml", {"prk.k": k, "prk.m": m, "prk.distribution": name,
                                             **keys})
        return float(report["particle_steps_per_s"]) / 1e6

    def peer() -> float:
        output = harness.launch([harness.prk, 50, 1000, 4_000_000, k, m, name.upper(), *words],
                                PEER_MALLOC)
        return figure(r"Rate \(Mparticles_moved/s\): (\S+)", output)

    if harness.prk is None:
        return f"{name:<12}{median(harness.in_turn(godwit), 0):>8.0f}   (--prk names the peer)"
    rounds = harness.in_turn(godwit, peer)
    return f"{name:<12}{median(rounds, 0):>8.0f}{median(rounds, 1):>8.0f}{ratio(rounds, 0, 1):>22}"


def run(harness: Harness, names: list[str]) -> None:
    print(f"PRK on {harness.ranks} ranks, in millions of particle-steps per second")
    print(f"{'case':<12}{'Godwit':>8}{'PRK':>8}{'Godwit / PRK':>22}")
    for name in names:
        print(compare(harness, name), flush=True)
