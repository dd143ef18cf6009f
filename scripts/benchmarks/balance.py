"""What balancing costs where it is not needed, and what it gains where it is."""

from harness import Harness, ratio

CASES: dict[str, tuple[str, dict[str, object]]] = {
    "uniform": ("drift.yaml", {}),
    "uniform, small": ("drift.yaml", {"particles.count": 20_000, "time.steps": 20_000}),
    "moving clump": ("clump.yaml", {}),
}


def compare(harness: Harness, name: str) -> str:
    config, settings = CASES[name]
    reports = []

    def rate(enabled: bool) -> float:
        reports.append(harness.report(config, {**settings, "balance.enabled": enabled}))
        return float(reports[-1]["particle_steps_per_s"])

    rounds = harness.in_turn(lambda: rate(False), lambda: rate(True))
    last = reports[-1]
    share = last["phases"]["balance"]["mean"] / last["timed_seconds"]["mean"]
    return f"{name:<16}{ratio(rounds, 1, 0):>20}{share:>16.2%}{last['worst_imbalance']:>17.2f}"


def run(harness: Harness, _: list[str]) -> None:
    print(f"Balancing on {harness.ranks} ranks")
    print(f"{'case':<16}{'rate on / rate off':>20}{'share of a step':>16}{'worst imbalance':>17}")
    for name in CASES:
        print(compare(harness, name), flush=True)
