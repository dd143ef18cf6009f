"""Numbers and lists as a report writes them."""

from collections.abc import Iterable


def three_digits(value: float) -> str:
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:#.3g}" if rounded else "0"


def with_unit(value: float, units: dict[str, float]) -> str:
    """`units` gives the size of each, from the largest to the smallest."""
    rounded = float(f"{value:.3g}")
    name = next((name for name, size in units.items() if rounded >= size), list(units)[-1])
    return f"{three_digits(rounded / units[name])} {name}".strip()


def duration(seconds: float) -> str:
    return with_unit(seconds, {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9})


def amount(value: float) -> str:
    return with_unit(value, {"trillion": 1e12, "billion": 1e9, "million": 1e6, "": 1})


def byte_count(value: float) -> str:
    return with_unit(value, {"GB": 1e9, "MB": 1e6, "kB": 1e3, "B": 1})


def message_count(mean: float) -> str:
    return f"{float(f'{mean:.3g}'):,g} message{'s' * (mean != 1)}"


def percent(fraction: float, threshold: float) -> str:
    """Never rounds a fraction that is under the threshold up to it."""
    if fraction < threshold <= round(fraction, 2):
        return f"{int(1000 * fraction) / 10}%"
    return f"{fraction:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def span(counts: Iterable[int], noun: str) -> str:
    least, *_, most = sorted([*counts] * 2)
    return f"{least:,} to " * (least < most) + counted(most, noun)


def listed(names: Iterable[str], most: int = 4) -> str:
    """A variant's name may hold commas, so a list that has one is joined by semicolons."""
    items = list(names)
    if len(items) > most:
        items[most - 1:] = [f"{len(items) - most + 1} others"]
    comma = "; " if any(", " in item for item in items) else ", "
    return " and ".join(filter(None, (comma.join(items[:-1]), *items[-1:])))


def quoted(name: str) -> str:
    """Sets a variant's name of several words apart from its sentence."""
    return f"“{name}”" if " " in name else name


def key_list(keys: dict[str, str]) -> str:
    return ", ".join(f"{key}={text}" for key, text in keys.items())
