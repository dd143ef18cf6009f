"""A study's conclusions and its page, from made-up runs whose answers are known."""

import base64
import re
import sys
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import ROOT

sys.path.insert(0, str(ROOT / "scripts"))
from tools.study import charts, words  # noqa: E402
from tools.study.bench import Reading, read_bench  # noqa: E402
from tools.study.machine import machine  # noqa: E402
from tools.study.page import write_page  # noqa: E402
from tools.study.panels import conclusion, make_panels  # noqa: E402
from tools.study.plan import Plan, Point  # noqa: E402
from tools.study.results import gather  # noqa: E402
from tools.study.samples import NO_SCATTER, WITHIN_SCATTER, doubt  # noqa: E402
from tools.study.store import Run, Store  # noqa: E402
from tools.study.tables import panel_rows  # noqa: E402

CONFIG = "model: someones\ndomain: {cells: [4, 5, 6]}\ntime: {steps: 10}\n"


class MadeUp(Store):
    def __init__(self, folder, kind="strong"):
        super().__init__(folder)
        self.plan, self.made = Plan("made-up", kind, 3, None, "mpirun", "", "", []), {}

    def runs(self, point):
        return self.made[point.name]

    def add(self, ranks, variant, phases, particles=1000, noise=(0.99, 1, 1.01), problem="",
            digest="", cores=1024, nodes=None, threads=1, **build):
        """`phases` are in seconds a step."""
        problem, name = problem or f"p{particles}", str(len(self.made))
        self.plan.points.append(
            Point(name, ranks, threads, variant, problem, 120, particles, CONFIG))
        self.made[name] = [Run(Path(name), {
            "timed_steps": 1, "timed_seconds": {"max": factor * sum(phases.values())},
            "phases": {phase: {"mean": factor * time} for phase, time in phases.items()},
            "particle_steps_per_s": particles / factor / sum(phases.values()),
            "digest": digest or problem, "imbalance": 1, "worst_imbalance": 1,
            "migrated_fraction": 0.125, "messages_per_step": 6, "bytes_per_step": 2500,
            "build": {"device": "CPU, 1 thread a rank", **build}}, "", "host", cores, nodes,
            [build["processor"]] if "processor" in build else []) for factor in noise]

    @property
    def results(self):
        return gather(self.plan, self)

    @property
    def panels(self):
        return make_panels(self.results)

    def findings(self, panel=0):
        return {finding.topic: finding for finding in self.panels[panel].findings}

    def page(self):
        write_page(self.folder, self.plan, self.results, self.panels)
        return (self.folder / "study.html").read_text()


@pytest.fixture
def made(tmp_path):
    return MadeUp(tmp_path)


def add_scaling(made, variant, wait, **more):
    """The push is the longest phase and scales perfectly. The other grows with the ranks."""
    for ranks in (1, 2, 4, 8):
        made.add(ranks, variant, {"push": 8 / ranks, "talk": wait * (ranks - 1)}, **more)


def test_the_page_opens_with_the_machine_the_best_variant_and_the_lost_efficiency(made):
    for name, wait in (("old", 0.2), ("mine", 0.05), ("other", 0.1)):
        add_scaling(made, {"exchange.protocol": name}, wait, processor="Chip 9", nodes=2)
    page = made.page()
    opening = unescape(page[:page.index("</section>")])
    # On 8 ranks a step takes 2.4 s with the first and 1.35 s with the best, and ideally 1 s.
    for text in ("Measured on Chip 9: 1 to 8 ranks on 2 nodes",
                 "someones: 1,000 particles in 4 × 5 × 6 cells, for 10 steps",
                 "mine is the fastest of 3 on 8 ranks, with 1.78× the speed of the first variant, "
                 "old.", "falls under 80% on 8 ranks, to 74%. The talk phase takes 100%",
                 "With old, it falls under 80% on 4 ranks, mostly to the talk phase.",
                 "741 particle-steps/s",
                 "12.5% of the particles change rank", "2.50 kB in 6 messages"):
        assert text in opening
    assert "<mark>" not in opening and "digest" not in opening and "<img" not in opening

    files = sorted((made.folder / "charts").iterdir())
    assert [path.stem for path in files] == ["1-phases", "1-scaling", "1-traffic", "1-variants"]
    shown = re.findall(r'src="data:image/svg\+xml;base64,(.*?)"', page)
    assert sorted(map(base64.b64decode, shown)) == sorted(path.read_bytes() for path in files)


@pytest.mark.parametrize("one, other, why", [
    ([10, 11, 12], [20, 21, 22], ""), ([10, 11, 15], [14, 17, 18], WITHIN_SCATTER),
    ([10, 13, 13.1], [13.2, 13.3, 13.4], WITHIN_SCATTER), ([5, 5], [5, 5], WITHIN_SCATTER),
    ([10], [20, 21], NO_SCATTER)])
def test_a_difference_must_stand_out_from_the_repeats(one, other, why):
    assert doubt(one, other) == doubt(other, one) == why


def test_each_difference_within_the_scatter_is_flagged(made):
    for name, seconds in (("a", 2.51), ("b", 2.49), ("c", 4)):
        made.add(1, {"key": name}, {"push": 4})
        made.add(2, {"key": name}, {"push": seconds})
    found = made.findings()
    assert found["Best variant"].doubt == found["Efficiency"].doubt == WITHIN_SCATTER
    header, *rows = panel_rows(made.panels[0].samples)
    assert [row[header.index("speed over the first's")] for row in rows[3:]] == [
        "", "≈ 1.01×", "0.63×"]
    assert [row[header.index("efficiency")] for row in rows[3:]] == ["≈ 79.6%", "≈ 80%", "50%"]


def test_points_without_enough_cores_decide_nothing(made):
    for name, times in (("a", (8, 4.2, 1)), ("b", (8, 4, 9))):
        for ranks, seconds in zip((1, 2, 4), times):
            made.add(ranks, {"key": name}, {"push": seconds}, cores=2)
    found = made.findings()
    assert "b is the fastest of 2 on 2 ranks" in found["Best variant"].sentence
    assert "does not fall under 80%, as far as 2 ranks" in found["Efficiency"].sentence
    assert "250 particle-steps/s" in found["Figure of merit"].sentence


def test_ranks_and_threads_are_compared_on_the_same_cores(made):
    for ranks, threads, seconds in ((1, 1, 8), (1, 2, 4), (2, 1, 5), (2, 2, 3)):
        made.add(ranks, {}, {"push": seconds}, threads=threads)
    assert ("On 2 cores, the rate is highest with 1 rank x 2 threads: 1.25× that on 2 ranks."
            in made.page())


def test_a_weak_study_loses_what_grows(tmp_path):
    made = MadeUp(tmp_path, "weak")
    for ranks in (1, 4, 16):
        made.add(ranks, {}, {"push": 9, "halo": 1 + 0.2 * (ranks - 1), "sum": (ranks - 1) / 15},
                 particles=1000 * ranks)
    assert ("falls under 80% on 16 ranks, to 71%. The halo phase takes 75%"
            in conclusion(made.panels)[1])


def test_each_problem_has_a_panel_and_few_coloured_lines(made):
    for seed in "12":
        for number in range(12):
            add_scaling(made, {"seed": seed, "key": f"v{number}"}, 0.3 - 0.01 * (number * 5 % 12),
                        problem=seed)
    assert [panel.title[-8:] for panel in made.panels] == ["(seed=1)", "(seed=2)"]
    assert charts.highlighted(made.panels[0]) == ["v0", "v7", "v2"]
    assert conclusion(made.panels)[0] == "v7 is clearly the fastest in 2 of the 2 problems."


def test_a_run_without_migration_says_so(made):
    add_scaling(made, {}, 0.1)
    for runs in made.made.values():
        for run in runs:
            run.report["migrated_fraction"] = 0
    assert made.findings()["Traffic"].sentence == "No particle changes rank on 8 ranks."


def test_a_key_that_keeps_the_digest_gives_variants_of_one_problem(made):
    for skin, digest, wait in (("0.1", "x", 0.2), ("0.2", "x", 0.1), ("0.3", "y", 0.1)):
        add_scaling(made, {"skin": skin}, wait, problem=skin, digest=digest)
    assert [len(panel.samples) for panel in made.panels] == [8, 4]
    assert made.findings()["Best variant"].brief == "skin=0.2: 1.41× the first"


def add_sizes(made, sizes, **variant):
    for size in sizes:  # A launch costs as much as 1,000 particles, and 1e6 leave the cache.
        made.add(1, {"particles.count": str(size), **variant},
                 {"launch": 1e-3, "push": size * (2e-6 if size >= 10**6 else 1e-6)}, particles=size)


def test_sizes_on_fixed_ranks_are_one_throughput_curve(made):
    add_sizes(made, [10**6, 100, 1000, 10**4, 10**5])
    assert len(made.panels) == 1
    page = unescape(made.page())
    for text in ("a throughput study", "990,000 particle-steps/s at 100,000 particles",
                 "reaches 80% of its peak at 10,000 particles",
                 "50% of the peak at 1,000 particles, where the launch phase",
                 "falls to 50% of the peak at 1,000,000 particles, where the push phase"):
        assert text in page
    assert "Efficiency" not in page and (made.folder / "charts/1-throughput.svg").exists()


def test_a_curve_that_has_not_levelled_off_says_so(made):
    for name in ("a", "b"):
        add_sizes(made, [100, 1000], protocol=name)
    assert len(made.panels) == 1 and "still rising" in made.findings()["Peak"].more
    assert made.findings()["Best variant"].doubt == WITHIN_SCATTER


def test_the_machine_is_named_as_far_as_the_build_reports_it(made):
    made.add(1, {}, {"push": 1}, device="Old GPU")
    assert ("does not report with Old GPU: 1 rank (the build does not report its nodes)"
            in machine(made.plan, made.results))
    made.add(8, {}, {"push": 1}, processor="Chip 9", nodes=2, device="GPU 7", devices=[
        {"name": "GPU 7", "count": 2, "ranks": ranks} for ranks in ("0-3", "4-7")])
    assert "Chip 9 with Old GPU and GPU 7 (4 devices)" in machine(made.plan, made.results)


def test_a_users_text_stays_text_in_the_page_and_its_charts(made):
    texts = ["</text><script>$x^$ & \"", "鳥 \x01 \\$"]
    for text in texts:
        made.add(1, {"key": text}, {"<i>$a$": 1}, processor="<script>")
    (made.folder / "charts").mkdir()
    for name in ("9-scaling.svg", "mine.svg"):
        (made.folder / "charts" / name).touch()
    assert not re.search("<script|<i>", made.page())
    assert sorted(path.stem for path in (made.folder / "charts").iterdir()) == [
        "1-phases", "1-variants", "mine"]
    drawn = list(ElementTree.parse(made.folder / "charts/1-phases.svg").getroot().itertext())
    assert {"<i>$a$", f"1 rank, key={texts[0]}", "1 rank, key=鳥 \ufffd \\$"} <= set(drawn)


def test_a_bench_compares_whatever_protocols_it_prints(tmp_path):
    made = MadeUp(tmp_path, "bench")
    made.plan.points.append(Point("0", 2, 1, {}, "", 0, 0, "", bench="new"))
    times = {("8", "old"): 4, ("8", "mine"): 1, ("64", "old"): 6, ("64", "mine"): 5}
    made.made["0"] = [Run(tmp_path, {}, "", "host", 2, readings=[
        Reading({"bytes": size, "protocol": name}, "microseconds", time + noise, {})
        for (size, name), time in times.items()]) for noise in (-0.1, 0, 0.1)]
    title, best, time = conclusion(made.panels)
    assert title == "bench new: time against bytes"
    assert "mine is the fastest of 2 at bytes=64, with 1.20×" in best
    assert "largest lead over old is 4.00×, at bytes=8" in best
    assert "from 1.00 µs at bytes=8 to 5.00 µs at bytes=64" in time


def test_a_benchs_rate_gets_an_efficiency_and_its_best_point(tmp_path):
    made = MadeUp(tmp_path, "bench")
    for ranks, rate in ((1, 10), (2, 19), (4, 14)):
        made.plan.points.append(Point(str(ranks), ranks, 1, {}, "", 0, 0, "", bench="new"))
        made.made[str(ranks)] = [Run(tmp_path, {}, "", "a", 4, readings=[
            Reading({}, "things_per_s", rate, {})])] * 2
    assert made.findings()["Rate"].more == (" It is at its best in between: 19.0 things/s on 2 "
                                            "ranks. Efficiency falls under 80% on 4 ranks, to 35%.")


def test_what_a_bench_measures_of_its_pattern_makes_no_new_problem(tmp_path):
    made = MadeUp(tmp_path, "bench")
    for ranks in (2, 4):
        (tmp_path / "log.txt").write_text("Godwit rank on a: Chip 9\n" * ranks)
        (tmp_path / "bench.csv").write_text(
            "protocol,ranks,partners,microseconds,messages_per_rank,bytes_per_rank,verdict\n"
            f"old,{ranks},{ranks - 1},6,3,2000,PASSED\nmine,{ranks},{ranks - 1},4,3,2000,PASSED\n")
        made.plan.points.append(Point(str(ranks), ranks, 1, {}, "", 0, 0, "", bench="new"))
        made.made[str(ranks)] = [Run(tmp_path, {}, "", "a", 4,
                                     readings=read_bench(tmp_path, ranks)[0])]
    assert len(made.panels) == 1
    assert made.findings()["Best variant"].brief == "mine: 1.50× the first"
    assert made.findings()["Traffic"].brief == "2.00 kB in 3 messages"


@pytest.mark.parametrize("log, fault", [
    ("0: fill_us=1.5 sum_us=2\nretry after wait_ms=5 or so\n", ""), ("", "gave no figure"),
    ("fill_us=1 sum_us=2\nfill_us=1 sum_us=2\n", "did not join into one job"),
    ("Godwit rank on b: \nfill_us=1\n", "asked for 2 ranks, but the launcher gave 3")])
def test_a_benchs_log_gives_its_figures_or_its_fault(tmp_path, log, fault):
    (tmp_path / "log.txt").write_text("Godwit rank on a: Chip 9\n" * 2 + log)
    readings, _, found = read_bench(tmp_path, 2)
    assert fault in found and bool(fault) == bool(found)
    assert [(r.figure, r.value) for r in readings] == [("fill_us", 1.5), ("sum_us", 2)] * (
        not fault)


def test_rounding_crosses_no_unit_or_threshold():
    assert [words.duration(0.00099996), words.amount(999_999), words.percent(0.7996, 0.8)] == [
        "1.00 ms", "1.00 million", "79.9%"]


def test_many_problems_are_concluded_in_a_table(made, monkeypatch):
    monkeypatch.setattr("tools.study.page.MOST_CHARTED", 0)
    for seed in "1234":
        for name, wait in (("old", 0.2), ("mine", 0.05)):
            add_scaling(made, {"seed": seed, "key": name}, wait, problem=seed)
    page = made.page()
    opening = page[:page.index("</section>")]
    assert opening.count("1,000 particles") == 1 and '<a href="#panel-4">seed=4</a>' in opening
    assert opening.count("<td>mine: 1.78× the first</td><td>74% on 8 ranks, lost to talk</td>") == 4
