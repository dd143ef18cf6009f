"""The conclusions that a panel's samples support."""

from dataclasses import dataclass

from .results import Result, grouped, phase_names
from .samples import (FIGURE_OF_MERIT, NO_SCATTER, WITHIN_SCATTER, Sample, by_place, by_variant,
                      contest, differing, doubt, fastest)
from .words import byte_count, duration, listed, message_count, percent, quoted

THRESHOLD = 0.8  # of parallel efficiency, and of a throughput curve's peak
CROWDED = "more ranks x threads than cores"


@dataclass(frozen=True)
class Finding:
    topic: str
    brief: str  # for a cell of a table
    sentence: str
    doubt: str = ""  # why the sentence may not hold
    more: str = ""  # further sentences, each with a space before it


def best_variant(samples: list[Sample]) -> list[Finding]:
    field = contest(samples)
    if len(field) < 2:
        return []
    first, (best, second, *_) = field[0], sorted(field, key=lambda sample: -sample.speed)
    other = second if best is first else first
    ratio = f"{best.speed / other.speed:.2f}×"
    why = CROWDED if best.crowded or other.crowded else doubt(best.values, other.values)
    ties = [s.name for s in field
            if s is not best and doubt(best.values, s.values) == WITHIN_SCATTER]
    sentence = f"{best.name} is the fastest of {len(field)} {best.place}"
    if best is first:
        brief = f"{best.name}, the first"
        sentence += f". It is the first variant, and has {ratio} the speed of the next, "
    else:
        brief = f"{best.name}: {ratio} the first"
        sentence += f", with {ratio} the speed of the first variant, "
    more = ""
    if len(ties) == len(field) - 1:
        more = f" No other variant is clearly slower {best.place}."
    elif ties := [name for name in ties if name != other.name]:
        more = f" Its lead over {listed(ties)} is {WITHIN_SCATTER}."
        brief += f" (level with {ties[0] if len(ties) == 1 else f'{len(ties)} others'})"
    # The ratio may be far larger elsewhere, as it is for small messages.
    leads = [(own.speed / base.speed, own.place) for same in by_place(samples)
             for own in same for base in same
             if (own.variant, base.variant) == (best.variant, other.variant)
             and not own.crowded and not doubt(own.values, base.values)]
    if leads and (lead := max(leads))[0] > 1.1 * best.speed / other.speed:
        more += f" Its largest lead over {other.name} is {lead[0]:.2f}×, {lead[1]}."
    upsets = [fastest(same) for same in by_place(samples) for own in same
              if own.variant == best.variant and not own.crowded
              and not doubt(fastest(same).values, own.values)]
    for same in grouped(upsets, lambda sample: sample.variant)[:2]:
        more += f" {same[0].name} is clearly faster {listed(s.place for s in same)}."
    if keys := [key for key in differing(field) if f"{key}=" not in best.variant]:
        more += f" The study varies {listed(keys)}."
    return [Finding("Best variant", brief, f"{sentence}{other.name}.", why, more)]


def lost_to(result: Result, reference: Result, scale: float) -> tuple[str, float]:
    """The phase that most exceeds `scale` times its time in the reference, and its share of all
    such excess."""
    excess = {name: max(0, result.phase(name).median - scale * reference.phase(name).median)
              for name in phase_names([result])}
    name = max(excess, key=excess.__getitem__, default="")
    return (name, excess[name] / sum(excess.values())) if excess.get(name) else ("", 0)


def lost_efficiency_to(result: Result) -> tuple[str, float]:
    base = result.baseline or result
    return lost_to(result, base, result.ideal_time / base.time.median)


def efficiency_doubt(result: Result) -> str:
    """Whether the point might be on the other side of the threshold."""
    base = result.baseline or result
    limit = result.ideal_time / base.time.median / THRESHOLD
    return doubt([run.seconds_per_step for run in result.good],
                 [limit * run.seconds_per_step for run in base.good])


def scaled_up(curve: list[Sample]) -> list[Sample]:
    """The samples that say something about scaling."""
    return [s for s in curve if not s.crowded and s.result.ideal_speedup > 1]


def first_fall(curve: list[Sample]) -> Sample | None:
    return next((s for s in scaled_up(curve) if s.result.efficiency.median < THRESHOLD), None)


def fall_summary(curve: list[Sample]) -> str:
    fall = first_fall(curve)
    if not fall:
        return f"holds {THRESHOLD:.0%}"
    phase, _ = lost_efficiency_to(fall.result)
    cause = f", mostly to the {phase} phase" * bool(phase)
    return f"falls under {THRESHOLD:.0%} {fall.place}{cause}"


def efficiency(samples: list[Sample]) -> list[Finding]:
    if len({sample.x for sample in samples}) < 2:
        return []
    best = fastest(contest(samples)).variant
    curves = {curve[0].variant: curve for curve in by_variant(samples) if scaled_up(curve)}
    if not curves:
        return [Finding("Efficiency", "not measured", "No efficiency is given, since every point "
                        f"beyond the smallest had {CROWDED}.")]
    name = best if best in curves else next(iter(curves))
    curve = scaled_up(curves[name])
    subject = f"With {quoted(name)}, it" if name else "It"
    value = {s: percent(s.result.efficiency.median, THRESHOLD) for s in curve}
    more = ""
    if fall := first_fall(curve):
        sentence = f"{subject} falls under {THRESHOLD:.0%} {fall.place}, to {value[fall]}."
        phase, share = lost_efficiency_to(fall.result)
        if phase:
            more += f" The {phase} phase takes {share:.0%} of the time lost there."
        if (imbalance := fall.result.reported("worst_imbalance").median) > 1.1:
            more += (f" The fullest rank had up to {imbalance:.2f}× the mean load, and a phase "
                     "includes its waiting.")
        if fall is not curve[-1]:
            more += f" Efficiency is {value[curve[-1]]} {curve[-1].place}."
        decisive = fall
        brief = f"{value[fall]} {fall.place}" + f", lost to {phase}" * bool(phase)
    else:
        decisive = min(curve, key=lambda s: s.result.efficiency.median)
        sentence = (f"{subject} does not fall under {THRESHOLD:.0%}, as far as "
                    f"{curve[-1].result.point.size_label}. Its lowest is {value[decisive]}, "
                    f"{decisive.place}.")
        brief = f"{value[decisive]} or more"
    others = grouped((key for key in curves if key != name), lambda key: fall_summary(curves[key]))
    if [fall_summary(curves[same[0]]) for same in others] == [fall_summary(curve)]:
        more += (f" Every variant falls {fall.place}, and to that phase." if fall
                 else " No variant falls under it.")
    else:
        more += "".join(f" With {listed(map(quoted, same), 3)}, it {fall_summary(curves[same[0]])}."
                        for same in others[:3])
    return [Finding("Efficiency", brief, sentence, efficiency_doubt(decisive.result), more)]


def best_layout(samples: list[Sample]) -> list[Finding]:
    """Ranks against threads, on the most cores that the best variant has filled in several ways."""
    name = fastest(contest(samples)).variant
    own = by_variant([s for s in samples if s.variant == name])[0]
    ways = [same for same in grouped(own, lambda s: s.x) if len(same) > 1 and not same[0].crowded]
    if not ways:
        return []
    best, second, *_ = sorted(ways[-1], key=lambda sample: -sample.result.efficiency.median)
    ratio = best.result.efficiency.median / second.result.efficiency.median
    # In a weak study the two differ in their work, which the ideal times make up for.
    why = doubt(*([time / s.result.ideal_time for time in s.values] for s in (best, second)))
    layout = best.result.point.size_label
    return [Finding("Threads", layout, f"On {best.result.point.cores} cores, the rate is highest "
                    f"with {layout}: {ratio:.2f}× that {second.place}.", why)]


def merit(sample: Sample) -> Finding:
    rate = FIGURE_OF_MERIT.text(sample.result.reported("particle_steps_per_s").median)
    where = sample.place + f", with {sample.name}" * bool(sample.variant)
    return Finding("Figure of merit", rate, f"At best {rate}, or "
                   f"{duration(sample.result.time.median)} a step, {where}.",
                   CROWDED * sample.crowded)


def traffic(sample: Sample) -> list[Finding]:
    result = sample.result
    if result.point.ranks == 1:
        return []
    if not result.reported("migrated_fraction").max:
        return [Finding("Traffic", "none", f"No particle changes rank {sample.place}.")]
    sent = byte_count(result.reported("bytes_per_step").median)
    messages = message_count(result.reported("messages_per_step").median)
    return [Finding(
        "Traffic", f"{sent} a rank a step",
        f"In each step {sample.place}, {100 * result.reported('migrated_fraction').median:.3g}% of "
        f"the particles change rank, and a rank sends them as {sent} in {messages}.")]


def bench_traffic(sample: Sample) -> list[Finding]:
    units = {"bytes_per_rank": byte_count, "messages_per_rank": message_count}
    sent = " in ".join(text(float(sample.others[key])) for key, text in units.items()
                       if sample.others.get(key))
    if not sent or sample.result.point.ranks == 1:
        return []
    return [Finding("Traffic", sent, f"In each round {sample.place}, a rank sends {sent}"
                    + f" with {sample.name}" * bool(sample.variant) + ".")]


def trend(samples: list[Sample]) -> list[Finding]:
    """How the best variant's measure changes from its first place to its last."""
    best = fastest(contest(samples))
    own = [s for s in samples if s.variant == best.variant and (best.crowded or not s.crowded)]
    first, last = by_variant(own)[0][0], by_variant(own)[0][-1]
    topic, text = best.measure.name.capitalize(), best.measure.text
    subject = (f"With {best.name}, the " if best.variant else "The ") + best.measure.name
    if first is last:
        return [Finding(topic, text(last.spread.median),
                        f"{subject} is {text(last.spread.median)} {last.place}.",
                        CROWDED * last.crowded)]
    sentence = (f"{subject} goes from {text(first.spread.median)} {first.place} to "
                f"{text(last.spread.median)} {last.place}, a factor of "
                f"{last.spread.median / first.spread.median:.3g}.")
    top, more = fastest(own), ""
    if not (doubt(top.values, first.values) or doubt(top.values, last.values)):
        more = f" It is at its best in between: {text(top.spread.median)} {top.place}."
    if best.measure.rate_unit and last.x > first.x:  # A rate against a size is a throughput curve.
        shares = {s: s.speed / s.x / (first.speed / first.x) for s in by_variant(own)[0]}
        fall = next((s for s, share in shares.items() if share < THRESHOLD), None)
        more += (f" Efficiency falls under {THRESHOLD:.0%} {fall.place}, to "
                 f"{percent(shares[fall], THRESHOLD)}." if fall
                 else f" Efficiency does not fall under {THRESHOLD:.0%}.")
    return [Finding(topic, f"{text(first.spread.median)} to {text(last.spread.median)}", sentence,
                    CROWDED if last.crowded else doubt(first.values, last.values), more)]


def throughput(samples: list[Sample]) -> list[Finding]:
    """The peak of a rate against a problem's size, and the sizes that come near the peak."""
    peak = fastest([s for s in samples if not s.crowded] or samples)
    curve = by_variant([s for s in samples if s.variant == peak.variant])[0]
    top, at = peak.measure.text(peak.spread.median), curve.index(peak)
    sentence = f"{top} {peak.place}" + f", with {peak.name}" * bool(peak.variant) + "."
    doubts = {s: doubt(peak.values, s.values) for s in curve if s is not peak}
    more = ""
    if level := [s.place for s, why in doubts.items() if why == WITHIN_SCATTER]:
        more += f" Its lead over the rate {listed(level)} is {WITHIN_SCATTER}."
    if at and peak is curve[-1] and doubts[curve[-2]] != WITHIN_SCATTER:
        more += " The rate is still rising at the largest size, so the true peak may be higher."
    found = [Finding("Peak", f"{top} {peak.place}", sentence, CROWDED if peak.crowded
                     else NO_SCATTER * (NO_SCATTER in doubts.values()), more)]

    def near(sample: Sample) -> str:
        return doubt(sample.values, [THRESHOLD * value for value in peak.values])

    def describe(sample: Sample) -> str:
        text = f"{percent(sample.speed / peak.speed, THRESHOLD)} of the peak {sample.place}"
        phase, share = ("", 0.0) if sample.result.point.bench else lost_to(
            sample.result, peak.result,
            sample.result.time.median / peak.result.time.median * sample.speed / peak.speed)
        return text + f", where the {phase} phase takes {share:.0%} of the time lost" * bool(phase)

    low = [s for s in curve if s.speed < THRESHOLD * peak.speed]
    if below := [s for s in low if s.x < peak.x]:
        enough = curve[curve.index(below[-1]) + 1]
        found.append(Finding(
            "Small sizes", f"{THRESHOLD:.0%} is reached {enough.place}",
            f"The rate reaches {THRESHOLD:.0%} of its peak {enough.place}.",
            near(below[-1]) or near(enough) * (enough is not peak),
            f" It is {describe(below[-1])}."))
    if above := [s for s in low if s.x > peak.x]:
        last = percent(curve[-1].speed / peak.speed, THRESHOLD)
        found.append(Finding(
            "Large sizes", f"under {THRESHOLD:.0%} {above[0].place}",
            f"The rate falls to {describe(above[0])}.", near(above[0]),
            f" It is {last} {curve[-1].place}." * (above[0] is not curve[-1])))
    if not low and len(curve) > 1:
        lowest = min(curve, key=lambda sample: sample.speed)
        found.append(Finding("Other sizes", f"all hold {THRESHOLD:.0%}",
                             f"No size falls under {THRESHOLD:.0%} of the peak. The lowest is "
                             f"{lowest.speed / peak.speed:.0%}, {lowest.place}.", near(lowest)))
    return found
