"""The charts of a panel."""

import textwrap
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from matplotlib import colormaps
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter

from ..figures import literal, panels
from .findings import CROWDED, THRESHOLD
from .panels import Panel
from .results import Spread, grouped, phase_names
from .samples import WITHIN_SCATTER, Sample, by_variant, contest, doubt, fastest
from .words import counted, duration

WIDTH = 10.5  # inches
MOST_CURVES = 4  # in colour. Any others are thin and grey.
MOST_BARS = 40
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7")  # apart also for the colour-blind
MARKERS = "osD^"
GREY = "#b8b8b8"


class Chart(NamedTuple):
    name: str  # of its file
    caption: str
    figure: Any


def wrapped(label: str) -> str:
    return literal(textwrap.fill(label, 52, max_lines=4, placeholder=" ..."))


def scaled(spread: Spread, factor: float) -> Spread:
    return Spread.of(factor * value for value in spread)


def whiskers(spreads: list[Spread]) -> list[list[float]]:
    return [[s.median - s.min for s in spreads], [s.max - s.median for s in spreads]]


def highlighted(panel: Panel) -> list[str]:
    """The variants that get a colour: all of a few, or the first, the best two and the slowest."""
    names = list(dict.fromkeys(sample.variant for sample in panel.samples))
    if len(names) <= MOST_CURVES:
        return names
    field = contest(panel.samples)
    ranked = [sample.variant for sample in sorted(field, key=lambda sample: -sample.speed)]
    return list(dict.fromkeys([field[0].variant, *ranked[:2], ranked[-1]]))


def thread_styles(panel: Panel) -> dict[int, Any]:
    """Where ranks and threads both vary, each count of threads has lines of its own style."""
    threads = sorted({sample.result.point.threads for sample in panel.samples})
    if panel.size or len(threads) < 2 or len({s.result.point.ranks for s in panel.samples}) < 2:
        return {}
    return {count: (0, (4, 1.5, *(1, 1.5) * (index - 1))) if index else "-"
            for index, count in enumerate(threads)}


def draw_curves(axes: Any, panel: Panel, title: str, value: Callable[[Sample], Spread]) -> None:
    names, ticks = highlighted(panel), sorted({sample.x for sample in panel.samples})
    styles = thread_styles(panel)
    for variant in by_variant(panel.samples):
        for curve in grouped(variant, lambda s: bool(styles) and s.result.point.threads):
            xs, spreads = [s.x for s in curve], [value(s) for s in curve]
            medians = [spread.median for spread in spreads]
            if curve[0].variant not in names:
                axes.plot(xs, medians, ".-", color=GREY, linewidth=0.7, markersize=3, zorder=1)
                continue
            index = names.index(curve[0].variant)
            if not panel.size:  # Curves stand a little apart, so that none hides another.
                offset = 0.015 * (index - (len(names) - 1) / 2)
                xs = [x * (ticks[-1] / ticks[0]) ** offset for x in xs]
            axes.errorbar(xs, medians, whiskers(spreads), color=COLORS[index], capsize=3,
                          linestyle=styles.get(curve[0].result.point.threads, "-"))
            axes.scatter(xs, medians, 24, marker=MARKERS[index], edgecolors=COLORS[index], zorder=3,
                         facecolors=["white" if s.crowded else COLORS[index] for s in curve])
    if ticks[0] > 0:
        axes.set_xscale("log")
    elif len(ticks) > 2 and ticks[-1] > 10 * ticks[1]:
        # On a linear axis, the labels of zero and of the small values would overlap.
        axes.set_xscale("symlog", linthresh=ticks[1])
        axes.set_xlim(-0.2 * ticks[1], 1.5 * ticks[-1])
    if panel.size and len(ticks) > 4 and ticks[-1] >= 100 * ticks[0] > 0:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    else:
        ticks = ticks[::1 + len(ticks) // 8]
        axes.set_xticks(ticks, [EngFormatter(sep="")(float(f"{x:.3g}")) if x >= 1e4 else f"{x:g}"
                                for x in ticks])
    axes.set_xticks([], minor=True)
    threaded = any(sample.result.point.threads > 1 for sample in panel.samples)
    axes.set(title=literal(title),
             xlabel=literal(panel.size) or ("ranks x threads" if threaded else "ranks"))
    axes.grid(True)


def from_zero_or_log(axes: Any, unit: str = "", linear: bool = False) -> None:
    low, high = axes.dataLim.intervaly
    if linear or low <= 0 or high < 10 * low:
        axes.set_ylim(0, 1.08 * high or 1)
        axes.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    else:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1e3 * low else (1,)))
        axes.yaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_major_formatter(EngFormatter(unit) if unit or high > 1e3 else "{x:g}")


def add_legend(figure: Any, handles: list[Any]) -> None:
    """Under the figure, which grows to hold it when it is saved."""
    if handles:
        widest = max(len(line) for handle in handles for line in handle.get_label().split("\n"))
        figure.legend(handles=handles, loc="upper center", bbox_to_anchor=(0.5, 0),
                      ncol=max(1, 160 // (widest + 10)), handlelength=3)


def curve_legend(figure: Any, panel: Panel, *guides: Any) -> None:
    names = highlighted(panel)
    handles = [Line2D([], [], color=color, marker=marker, label=wrapped(name))
               for name, color, marker in zip(names, COLORS, MARKERS) if name]
    if others := len(by_variant(panel.samples)) - len(names):
        handles.append(Line2D([], [], color=GREY, linewidth=0.7, label=f"{others} more"))
    handles += [Line2D([], [], color="0.1", linestyle=style, label=counted(threads, "thread"))
                for threads, style in thread_styles(panel).items()]
    if any(sample.crowded for sample in panel.samples):
        handles.append(Line2D([], [], color="0.3", marker="o", markerfacecolor="white",
                              linestyle="", label=CROWDED))
    add_legend(figure, [*handles, *guides])


def threshold_line(axes: Any, level: float, label: str) -> Any:
    return axes.axhline(level, color="0.2", linestyle=":", linewidth=1.2, label=label)


def scaling(panel: Panel) -> Chart:
    figure, (rate, time, efficiency) = panels(3, 3, WIDTH / 3, 2.7)
    draw_curves(rate, panel, "Figure of merit, in particle-steps/s",
                lambda s: s.result.reported("particle_steps_per_s"))
    draw_curves(time, panel, "Time for a step", lambda s: s.spread)
    draw_curves(efficiency, panel, "Efficiency, in %", lambda s: scaled(s.result.efficiency, 100))
    base = panel.samples[0].result.baseline or panel.samples[0].result
    xs = sorted({sample.x for sample in panel.samples})
    per_core = base.reported("particle_steps_per_s").median / base.point.cores
    (ideal,) = rate.plot(xs, [per_core * x for x in xs], "--", color="0.5", lw=1, label="ideal")
    for same in grouped(panel.samples, lambda s: base.plan.kind == "weak"
                        and s.result.point.threads):
        time.plot(*zip(*sorted({(s.x, s.result.ideal_time) for s in same})), "--", c="0.5", lw=1)
    from_zero_or_log(rate)
    from_zero_or_log(time, "s")
    efficiency.set_ylim(0, 1.08 * max(100, efficiency.dataLim.ymax))
    curve_legend(figure, panel, ideal,
                 threshold_line(efficiency, 100 * THRESHOLD, f"{THRESHOLD:.0%} efficiency"))
    return Chart("scaling", "Efficiency and the ideal lines are relative to "
                 f"{base.point.label}, the fastest point with the fewest cores.", figure)


def curve(panel: Panel) -> Chart:
    """The panel's own measure, and for a config the time that goes with the rate."""
    measure = panel.samples[0].measure
    figure, axes = panels(1, 1, 0.7 * WIDTH, 3) if panel.is_bench else panels(2, 2, WIDTH / 2, 3)
    unit = f", in {measure.rate_unit}" * bool(measure.rate_unit)
    draw_curves(axes[0], panel, measure.name.capitalize() + unit, lambda s: s.spread)
    from_zero_or_log(axes[0], "" if measure.rate_unit else "s", linear=bool(measure.rate_unit))
    if not panel.is_bench:
        draw_curves(axes[1], panel, "Time for a step", lambda s: s.result.time)
        from_zero_or_log(axes[1], "s")
    if not (panel.size and measure.rate_unit):
        curve_legend(figure, panel)
        return Chart("time" if not measure.rate_unit else "rate",
                     f"{'Higher' if measure.rate_unit else 'Lower'} is better.", figure)
    peak = fastest([s for s in panel.samples if not s.crowded] or panel.samples)
    curve_legend(figure, panel,
                 threshold_line(axes[0], THRESHOLD * peak.speed, f"{THRESHOLD:.0%} of the peak"))
    return Chart("throughput", "The rate against the size of the problem.", figure)


def traffic(panel: Panel) -> Chart:
    figure, (sent, messages, imbalance) = panels(3, 3, WIDTH / 3, 2.2)
    for axes, title, key in ((sent, "Bytes that a rank sends in a step", "bytes_per_step"),
                             (messages, "Messages that it sends in a step", "messages_per_step"),
                             (imbalance, "Most particles on a rank / mean", "worst_imbalance")):
        draw_curves(axes, panel, title, lambda s: s.result.reported(key))
    from_zero_or_log(sent, "B")
    from_zero_or_log(messages)
    excess = max(0.05, 1.1 * (imbalance.dataLim.ymax - 1))
    imbalance.set_ylim(1 - 0.05 * excess, 1 + excess)
    curve_legend(figure, panel)
    return Chart("traffic", "The traffic is migration's, without halos or a protocol's own "
                 "messages. The imbalance is that of the worst step.", figure)


def bar_panel(labels: list[str]) -> tuple[Any, Any]:
    labels = list(map(wrapped, labels))
    lines = max(label.count("\n") for label in labels) + 1
    figure, (axes,) = panels(1, 1, WIDTH, 0.5 + (0.1 + 0.15 * lines) * len(labels))
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def ranking(panel: Panel) -> Chart:
    field, names = contest(panel.samples), highlighted(panel)
    first, ranked = field[0], sorted(field, key=lambda sample: -sample.speed)
    ranked = [s for index, s in enumerate(ranked) if index < MOST_BARS or s is first]
    figure, axes = bar_panel([sample.variant for sample in ranked])
    for row, sample in enumerate(ranked):
        ratio = Spread.of((value if sample.measure.rate_unit else 1 / value) / first.speed
                          for value in sample.spread)
        why = "" if sample is first else doubt(sample.values, first.values)
        color = COLORS[names.index(sample.variant)] if sample.variant in names else "0.55"
        axes.barh(row, ratio.median, 0.7, xerr=whiskers([ratio]), capsize=2, edgecolor=color,
                  color="white" if why else color, hatch="////" if why else None)
        remark = "(the first)" if sample is first else "(within scatter)" * (why == WITHIN_SCATTER)
        axes.annotate(f"{ratio.median:.2f}×  {remark}", (ratio.max, row), (6, 0), va="center",
                      textcoords="offset points", bbox={"color": "white", "pad": 1})
    axes.axvline(1, color="0.2", linewidth=0.8, zorder=0)
    axes.set(xlim=(0, 1.25 * axes.dataLim.xmax),
             title=literal(f"Speed over the first variant's, {first.place}"))
    return Chart("variants", "A hatched bar's difference from the first variant is within the "
                 "repeats' scatter, or rests on one run.", figure)


def phases(panel: Panel) -> Chart:
    """The best variant in every place, and the other coloured ones where they are ranked."""
    field, names = contest(panel.samples), highlighted(panel)
    best = fastest(field).variant
    own = by_variant([s for s in panel.samples
                      if s.variant == best and (field[0].crowded or not s.crowded)])[0][-MOST_BARS:]
    shown = own + [s for s in field if s.variant != best and s.variant in names]
    figure, axes = bar_panel([", ".join(filter(None, (s.place.partition(" ")[2], s.variant)))
                              + " *" * s.crowded for s in shown])
    steps = phase_names([sample.result for sample in shown])
    units = [sum(s.result.phase(name).median for name in steps) / 100 if panel.size
             else s.result.ideal_time for s in shown]
    left, handles = [0.0] * len(shown), []
    for index, name in enumerate(steps):
        color = colormaps["tab20"](2 * index % 20 + index // 10 % 2)
        widths = [s.result.phase(name).median / unit for s, unit in zip(shown, units)]
        axes.barh(range(len(shown)), widths, 0.7, left, color=color)
        left = [edge + width for edge, width in zip(left, widths)]
        handles.append(Patch(color=color, label=literal(name)))
    for row, sample in enumerate(shown):
        axes.annotate(duration(sample.result.time.median), (left[row], row), (6, 0), va="center",
                      textcoords="offset points")
    axes.set_xlim(0, 1.12 * max(1, *left))
    add_legend(figure, handles)
    caption = "A phase's time is a mean over ranks, and includes waiting."
    if panel.size:
        axes.set_title("Each phase's share of a step, in %")
        return Chart("phases", caption, figure)
    axes.set_title("A step's phases, over the ideal time")
    axes.axvline(1, color="0.2", linewidth=0.8)
    return Chart("phases", "A bar of length 1 is an efficiency of 100%, and the phase that grows "
                 f"is where time is lost. {caption}", figure)


def draw(panel: Panel) -> Iterator[Chart]:
    has_curves = len({sample.x for sample in panel.samples}) > 1
    if has_curves:
        yield curve(panel) if panel.size or panel.is_bench else scaling(panel)
    if len(contest(panel.samples)) > 1:
        yield ranking(panel)
    if not panel.is_bench:
        yield phases(panel)
        if has_curves and any(sample.result.point.ranks > 1 for sample in panel.samples):
            yield traffic(panel)
