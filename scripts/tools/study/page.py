"""The report: one HTML page that needs no other file, and each of its charts as an SVG file."""

import base64
import re
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from ..figures import as_svg
from . import charts
from .findings import Finding
from .machine import circumstances, machine
from .panels import Panel, overall
from .plan import Plan
from .results import Result, faults, missing, notes
from .samples import NO_SCATTER, WITHIN_SCATTER
from .store import CHARTS, PAGE, POINTS_CSV, RUNS_CSV, write_whole
from .tables import mark, panel_rows, summary
from .words import counted

MOST_IN_WORDS = 3  # With more panels, the conclusion is a table.
MOST_CHARTED = 24  # Later panels have only their conclusions and tables.
CHART_FILE = re.compile(r"\d+-[a-z]+\.svg")

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: white;
       max-width: 72em; margin: 2em auto; padding: 0 1em; overflow-wrap: break-word }
h1 { font-size: 1.6em }
h2 { font-size: 1.25em; margin-top: 2em; padding-top: 0.6em; border-top: 2px solid #222 }
h3 { font-size: 1.05em; margin: 1.1em 0 0.3em }
a { color: #005a8e }
#conclusion { background: #f2f6fa; border-left: 4px solid #0072b2; padding: 0.1em 1.2em 0.6em }
#conclusion h2 { border: 0; margin: 0.3em 0 }
dl { display: grid; grid-template-columns: 9em minmax(0, 1fr); gap: 0.25em 1em; margin: 0.5em 0 }
dt { font-weight: 600 }
dd { margin: 0; white-space: pre-line }
mark { background: #ffe9a8; padding: 0 0.4em; border-radius: 0.3em; font-size: 0.9em }
figure { margin: 1.6em 0; break-inside: avoid }
img { max-width: 100%; display: block; margin: auto }
figcaption, .key { color: #555; font-size: 0.87em }
figcaption { text-align: center }
.table { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: 0.87em }
th, td { padding: 0.25em 0.6em; border-bottom: 1px solid #d5d9dd; text-align: left }
th { vertical-align: bottom }
.figures :is(th, td):not(:first-child) { text-align: right }
.figures td:not(:first-child) { white-space: nowrap }
.figures td:first-child { min-width: 13em }
.fault { color: #b00020; font-weight: bold }
summary { cursor: pointer; margin: 0.6em 0 }
pre { background: #f5f5f5; padding: 1em; overflow-x: auto }
@media (max-width: 40em) { dl { grid-template-columns: minmax(0, 1fr) } }
"""

KEY = (f"{mark(WITHIN_SCATTER)} marks a difference that is within the repeats' scatter: the ranges "
       "of the runs overlap, or the medians differ by no more than the wider range. "
       f"{mark(NO_SCATTER)} marks one that rests on a single run, and * a point with more ranks x "
       "threads than cores. Figures are medians, and whiskers show the range of the runs.")


def element(tag: str, text: object, attributes: str = "") -> str:
    return f"<{tag}{attributes}>{escape(str(text))}</{tag}>"


def table(rows: Iterable[Sequence[str]], style: str) -> str:
    """The cells are HTML, and the first row is the header."""
    lines = ("".join(f"<td>{cell}</td>" if index else f"<th>{cell}</th>" for cell in row)
             for index, row in enumerate(rows))
    return (f'<div class="table"><table class="{style}">'
            + "\n".join(f"<tr>{line}</tr>" for line in lines) + "</table></div>")


def figures(rows: list[list[str]]) -> str:
    return table(([escape(cell) for cell in row] for row in rows), "figures")


def flag(finding: Finding, text: str) -> str:
    return f" {element('mark', text)}" if finding.doubt else ""


def in_words(panel: Panel) -> str:
    return "<dl>" + "\n".join(
        f"{element('dt', f.topic)}<dd>{escape(f.sentence)}{flag(f, f'{mark(f.doubt)} {f.doubt}')}"
        f"{escape(f.more)}</dd>" for f in panel.findings) + "</dl>"


def link(number: int, text: str) -> str:
    return element("a", text, f' href="#panel-{number}"')


def conclusion(plan: Plan, results: list[Result], panels: list[Panel]) -> list[str]:
    parts = [element("p", fault, ' class="fault"') for fault in faults(results)]
    parts += [element("p", line) for line in missing(results)]
    if not panels:
        return [*parts, element("p", "No point has a good run with a figure yet.")]
    parts += [element("p", line) for line in (machine(plan, results), *overall(panels))]
    if len(panels) <= MOST_IN_WORDS:
        return parts + [f"<h3>{link(number, panel.title)}</h3>\n{in_words(panel)}"
                        for number, panel in enumerate(panels, 1)]
    topics = list(dict.fromkeys(f.topic for panel in panels for f in panel.findings))
    # What the problems have in common is said once, above the table.
    stems = {panel.title.partition(" (")[0] for panel in panels}
    shared = stems.pop() if len(stems) == 1 else ""
    parts += [element("h3", shared)] * bool(shared)
    rows = [["Problem", *(escape(topic) for topic in topics)]]
    for number, panel in enumerate(panels, 1):
        cells = {f.topic: escape(f.brief) + flag(f, mark(f.doubt)) for f in panel.findings}
        name = panel.title.partition(" (")[2][:-1] * bool(shared) or panel.title
        rows.append([link(number, name), *(cells.get(topic, "") for topic in topics)])
    return [*parts, table(rows, "overview")]


def chart_figure(chart: charts.Chart, name: str, svg: str) -> str:
    data = base64.b64encode(svg.encode()).decode()
    return (f'<figure><img alt="Chart of {chart.name}" src="data:image/svg+xml;base64,{data}">'
            f'<figcaption>{escape(chart.caption)} <a href="{CHARTS}/{name}">SVG</a></figcaption>'
            "</figure>")


def write_page(folder: Path, plan: Plan, results: list[Result], panels: list[Panel]) -> None:
    kind = ("a bench" if plan.kind == "bench" else "a throughput"
            if panels and all(panel.size for panel in panels) else f"a {plan.kind} scaling")
    title = f"{plan.name}: {kind} study of Godwit"
    parts = ['<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">',
             '<meta name="viewport" content="width=device-width, initial-scale=1">',
             element("title", title), f"<style>{STYLE}</style>", element("h1", title),
             '<section id="conclusion">', element("h2", "Conclusion"),
             *conclusion(plan, results, panels), "</section>", element("p", KEY, ' class="key"')]
    (folder / CHARTS).mkdir(exist_ok=True)
    stale = {path.name for path in (folder / CHARTS).iterdir() if CHART_FILE.fullmatch(path.name)}
    for number, panel in enumerate(panels, 1):
        parts += [f'<section id="panel-{number}">', element("h2", panel.title)]
        if len(panels) > MOST_IN_WORDS:
            parts.append(in_words(panel))
        for chart in charts.draw(panel) if number <= MOST_CHARTED else ():
            name, svg = f"{number}-{chart.name}.svg", as_svg(chart.figure, panel.title)
            write_whole(folder / CHARTS / name, svg)
            stale.discard(name)
            parts.append(chart_figure(chart, name, svg))
        parts += [f"<details{' open' * (len(panel.samples) <= 24)}>",
                  element("summary", f"The figures of {counted(len(panel.samples), 'point')}"),
                  figures(panel_rows(panel.samples)), "</details></section>"]
    for name in stale:
        (folder / CHARTS / name).unlink()

    remarks, first = notes(results), plan.points[0]
    if len(panels) > MOST_CHARTED:
        remarks.append(f"Only the first {MOST_CHARTED} of the {len(panels)} panels have charts.")
    parts += [element("h2", "What ran"), "<dl>",
              *(element("dt", key) + element("dd", text)
                for key, text in circumstances(plan, results)), "</dl>",
              *(element("p", remark) for remark in remarks),
              f'<p>All figures are in <a href="{POINTS_CSV}">{POINTS_CSV}</a> and '
              f'<a href="{RUNS_CSV}">{RUNS_CSV}</a>.</p>',
              "<details>", element("summary", "The status of each point"),
              figures(summary(results)), "</details><details>",
              element("summary", f"The {'command' if first.bench else 'config'} of {first.label}"),
              element("pre", first.config), "</details>"]
    write_whole(folder / PAGE, "\n".join([*parts, "</html>\n"]))
