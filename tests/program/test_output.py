import csv
import os
import pty
import json
import re
import shutil
import subprocess

import pytest
import yaml
from conftest import CONFIGS, ON_GPU, PROBLEMS, RANK, ROOT, with_fault

SMALL = {"particles.count": 3000, "domain.cells": [8, 8, 8], "time.steps": 25}


def test_the_report_has_its_types_and_its_rate(godwit):
    report = godwit.run("vortex.yaml", settings=SMALL)
    types = {"verdict": str, "finished": bool, "digest": str, "step": int, "ranks": int,
             "particles": int, "particle_steps_per_s": float, "migrated_fraction": float,
             "imbalance": float, "peak_memory_bytes": int, "phases": dict, "checks": list,
             "build": dict, "config": dict}
    assert {key: type(report[key]) for key in types} == types
    assert (report["step"], report["ranks"], report["particles"]) == (25, 2, 3000)
    assert report["config"]["flow"]["diffusivity"] == 1e-3

    seconds = report["timed_seconds"]
    assert all(0 <= phase["min"] <= phase["mean"] <= phase["max"]
               for phase in report["phases"].values())
    assert report["particle_steps_per_s"] == pytest.approx(
        3000 * report["timed_steps"] / seconds["max"])


@pytest.mark.parametrize("config, settings", PROBLEMS.values(), ids=PROBLEMS)
def test_every_kernel_of_a_step_lies_in_a_phase_of_the_report(godwit, config, settings):
    tool = os.environ["GODWIT_FAULTS"]
    # Kokkos 3.7 renamed the variable. Only the second rank prints what it launches.
    wrapper = ["sh", "-c", f'[ {RANK} = 0 ] && exec "$@" > /dev/null; '
               'exec env KOKKOS_PROFILE_LIBRARY="$0" KOKKOS_TOOLS_LIBS="$0" "$@"', tool]
    log = godwit(CONFIGS / config, settings={**settings, "output.dir": "out"}, wrapper=wrapper)
    phases = set(godwit.report()["phases"]) - {"other"}
    regions, kernels, outside, pending, entered = [], 0, [], [], set()
    for event, name in re.findall(r"^tool: (\w+) ?(.*)$", log.stdout, re.MULTILINE):
        if event == "enter":
            if name in phases:
                assert not phases & set(regions), "a phase inside another is counted twice"
                outside += pending if "diagnostics" in entered else []  # Set-up precedes that.
                pending = []
                entered.add(name)
            regions.append(name)
        elif event == "leave":
            regions.pop()
        elif phases & set(regions):
            kernels += 1
        else:
            pending.append(name)
    assert (entered, outside) == (phases, [])
    assert kernels >= 25


def test_the_report_gives_each_phase_the_time_that_the_timeline_shows(godwit):
    report = godwit.run("vortex.yaml", settings={**SMALL, "output.timeline_steps": 25})
    events = [event for event in json.loads((godwit.folder / "out/timeline.json").read_text())
              if event["ph"] == "X" and event["args"]["step"] > 25 - report["timed_steps"]]
    for name in set(report["phases"]) - {"other"}:
        seconds = [1e-6 * sum(e["dur"] for e in events if (e["name"], e["pid"]) == (name, pid))
                   for pid in (1, 2)]
        assert [report["phases"][name][key] for key in ("min", "max")] == pytest.approx(
            sorted(seconds), abs=1e-9 * len(events))


@pytest.mark.parametrize("launched", [False, True], ids=["alone", "under mpiexec"])
def test_a_run_outlives_the_reader_of_its_log(godwit, launched):
    if launched and not shutil.which("ompi_info"):
        pytest.skip("what another MPI's launcher does with a closed pipe is its own affair")
    reader, writer = os.pipe()
    os.close(reader)
    command = godwit.command(CONFIGS / "drift.yaml", settings={**SMALL, "output.dir": "out"})
    done = subprocess.run(command if launched else command[3:], cwd=godwit.folder, timeout=60,
                          stdin=subprocess.DEVNULL, stdout=writer, stderr=subprocess.PIPE)
    assert b"SIGPIPE" not in done.stderr
    os.close(writer)
    assert (done.returncode, godwit.report()["finished"]) == (0, True)


def test_no_verdict_is_printed_unless_the_report_is_written(godwit):
    settings = {**SMALL, "output.dir": "out/checkpoints-full"}  # The fault goes by this name.
    # The table and the record of the job are renamed before the report is.
    done = godwit(CONFIGS / "drift.yaml", settings=settings, status=1,
                  wrapper=with_fault("0 rename 3"))
    assert "report.yaml" in done.stderr and "Digest" in done.stdout
    assert "PASSED" not in done.stdout


def test_ranks_send_their_text_to_the_first_only_for_a_file_that_was_asked_for(godwit):
    options = {"ranks": 3, "wrapper": with_fault("2 send 1")}
    godwit.run("drift.yaml", settings=SMALL, **options)
    godwit(CONFIGS / "drift.yaml", settings={**SMALL, "output.traffic": "true"}, status=77,
           **options)


@pytest.mark.parametrize("text, seconds", [
    ("90", 90), ("1e-3", 0.001), ("30:00", 1800), ("90:30", 5430), ("1:02:03", 3723),
    ("1-00", 86400), ("1-00:30", 88200), ("2-03:04:05", 183845)])
def test_a_wall_limit_is_read_as_slurm_reads_it_but_a_number_is_seconds(godwit, text, seconds):
    done = godwit("check", CONFIGS / "drift.yaml", ranks=1, settings={"time.wall_limit": text})
    assert yaml.safe_load(done.stdout)["time"]["wall_limit"] == seconds


def test_the_resolved_config_runs_again_to_the_same_digest(godwit):
    report = godwit.run("vortex.yaml", settings={**SMALL, "time.dt": "null",
                                                 "exchange.gpu_aware": "off"})
    (godwit.folder / "dumped.yaml").write_text(yaml.safe_dump(report["config"]))
    assert godwit.run(godwit.folder / "dumped.yaml", ranks=3)["digest"] == report["digest"]
    (godwit.folder / "checked.yaml").write_text(godwit("check", "dumped.yaml").stdout)
    assert godwit.run(godwit.folder / "checked.yaml")["digest"] == report["digest"]


def test_diagnostics_have_the_first_and_last_steps(godwit):
    godwit.run("vortex.yaml", settings=SMALL)
    rows = godwit.diagnostics()
    assert [(int(row["step"]), float(row["time"])) for row in rows] == [
        (step, step * 0.01) for step in (0, 10, 20, 25)]
    assert [float(row["total_heat"]) for row in rows] == pytest.approx([1] * 4, abs=1e-12)
    assert float(rows[0]["fluid_heat"]) == 0 < float(rows[-1]["fluid_heat"])
    godwit.run("drift.yaml", settings={**SMALL, "time.steps": 0})
    assert godwit.diagnostics() == [{"step": "0", "time": "0", "particles": "3000",
                                     "absorbed": "0"}]


def test_an_earlier_run_is_moved_aside(godwit):
    digests = []
    for seed in (1, 2, 3):
        done = godwit(CONFIGS / "drift.yaml", settings={**SMALL, "seed": seed})
        digests.append(godwit.report("out/drift")["digest"])
        assert (f"previous-{seed - 1}" in done.stdout) == (seed > 1)
    assert [godwit.report(f"out/drift/previous-{n}")["digest"] for n in (1, 2)] == digests[:2]
    assert godwit.diagnostics("out/drift/previous-1")[-1]["step"] == "25"


def test_a_wrong_digest_fails_the_run(godwit):
    report = godwit.run("drift.yaml", settings={**SMALL, "expect.digest": "0123456789abcdef"},
                        status=1)
    assert report["verdict"] == "FAILED"


def test_a_log_gets_lines_and_a_terminal_gets_a_bar(godwit):
    log = godwit(CONFIGS / "drift.yaml", settings=SMALL).stdout
    assert re.search(r"^step 25/25 .* particle-steps/s .* left$", log, re.MULTILINE)
    assert "\x1b" not in log
    assert all(word in log for word in ("ranks", "blocks", "back end", "memory", "Figure of merit"))
    assert log.endswith("\nPASSED\n")

    screen, terminal = pty.openpty()
    subprocess.run([os.environ["GODWIT"], *godwit.command(CONFIGS / "drift.yaml",
                                                          settings=SMALL)[4:]],
                   cwd=godwit.folder, stdout=terminal, timeout=60, check=True)
    assert b"[################] step 25/25" in os.read(screen, 65536)


@pytest.mark.skipif(ON_GPU, reason="the peak is the host's memory, and a driver takes much of it")
def test_a_drift_particle_takes_at_most_96_bytes(godwit):
    if "sanitize" in godwit.run("drift.yaml", settings=SMALL)["build"]["flags"]:
        pytest.skip("the sanitizers have memory of their own")
    report = godwit.run("drift.yaml", settings={"time.steps": 5, "checkpoint.every": 5})
    assert 2 * report["peak_memory_bytes"] <= 96 * report["particles"]


def test_check_runs_nothing_and_plans_for_any_ranks(godwit):
    text = godwit("check", CONFIGS / "drift.yaml", "--ranks", "1e3",
                  settings={"particles.count": "1e13", "domain.cells": [640] * 3}).stdout
    assert yaml.safe_load(text)["particles"]["count"] == 10**13
    assert re.search(r"ranks +1000, with .* neighbours.*\n.*blocks .*\n.*memory +about \d+ TB",
                     text)
    assert list(godwit.folder.iterdir()) == []


def test_help_and_version_are_printed_once(godwit):
    assert godwit("--help").stdout.count("--set KEY=VALUE") == 1
    assert len(re.findall(r"^godwit \d+\.\d+\.\d+", godwit("--version").stdout, re.MULTILINE)) == 1


def test_the_benches_print_their_figures(godwit):
    assert re.fullmatch(r"fill_us=[\d.]+ sum_us=[\d.]+\n",
                        godwit("bench", "halo", "--cells", 6, "--width", 4, ranks=3).stdout)
    assert re.fullmatch(r"particle_steps_per_s=\S+\n",
                        godwit("bench", "floor", "--particles", "1e3").stdout)


def test_the_exchange_bench_times_and_checks_every_protocol(godwit):
    text = godwit("bench", "exchange", "--bytes", "8,1e3", "--repeats", 2, "--fan-out", 2,
                  ranks=4).stdout
    rows = list(csv.DictReader(text.split("\n\n")[1].splitlines()))
    assert len(rows) == 4 * 2 * 8 and {row["verdict"] for row in rows} == {"PASSED"}
    assert {row["protocol"]: float(row["messages_per_rank"]) for row in rows
            if row["pattern"] == "dense"}["pex"] == 3
    godwit("bench", "exchange", "--pattern", "all-to-one", "--protocol", "RMA", "--csv", "a.csv")
    assert len(godwit.diagnostics(".", "a.csv")) == 3


def test_the_report_counts_messages_bytes_and_partners(godwit):
    # Every particle hops to the next of four blocks on every step.
    report = godwit.run("drift.yaml", ranks=4, settings={
        "domain.cells": [4, 1, 1], "time.steps": 8, "balance.enabled": "false",
        "particles.list": [{"position": [x + 0.5, 0, 0], "velocity": [1, 0, 0]}
                           for x in (0, 1, 2, 3, 0, 1, 2, 3)]})
    assert [report[f"{name}_per_step"] for name in ("messages", "bytes", "partners")] == [1, 128, 1]


def test_every_key_that_is_accepted_is_in_the_manual(godwit):
    manual = (ROOT / "docs" / "config.md").read_text()

    def check_keys(config, prefix):
        message = godwit.error("check", CONFIGS / config, ranks=1, settings={prefix + "zzzz": 1})
        keys = re.search(r"valid here: ([\w, ]+)", message)[1].split(", ")
        assert [key for key in keys if not re.search(rf"`{prefix}{key}[`.]", manual)] == []
        return keys

    for section in set(check_keys("drift.yaml", "")) - {"model", "seed"}:
        config = {"flow": "vortex.yaml", "prk": "prk.yaml",
                  "plasma": "landau.yaml", "md": "melt.yaml"}.get(section, "drift.yaml")
        check_keys(config, section + ".")


def test_the_timeline_has_each_phase_of_each_rank_in_order(godwit):
    config, settings = PROBLEMS["flow"]
    report = godwit.run(config, ranks=3, settings={**settings, "output.timeline_steps": 7})
    events = json.loads((godwit.folder / "out/timeline.json").read_text())
    ranks = {event["args"]["name"]: event["pid"] for event in events if event["ph"] == "M"}
    assert sorted(ranks) == ["rank 0", "rank 1", "rank 2"]
    for pid in ranks.values():
        slices = [event for event in events if event["ph"] == "X" and event["pid"] == pid]
        assert {event["name"] for event in slices} | {"other"} == set(report["phases"])
        assert {event["args"]["step"] for event in slices} == set(range(1, 8))
        assert all(a["ts"] + a["dur"] <= b["ts"] + 0.002 for a, b in zip(slices, slices[1:]))


def test_the_traffic_matrix_says_who_sent_what_to_whom(godwit):
    godwit.run("vortex.yaml", ranks=4, settings={
        "domain": "{cells: [16, 1, 1]}", "time": "{steps: 8, dt: 1}", "balance.enabled": "false",
        "flow": "{field: uniform, ghost_width: 2}", "output.traffic": "true",
        "particles": "{list: [{position: [5.5, 0, 0]}]}"})
    rows = {(int(row["from"]), int(row["to"]), row["kind"]): (row["messages"], row["bytes"])
            for row in godwit.diagnostics(name="traffic.csv")}
    # A step sums 2 deposits and fills 1 temperature, in 2 layers of 5 by 5 cells with the ghosts.
    halos = {(rank, (rank + side) % 4, "halo"): ("16", str(8 * 3 * 50 * 8))
             for rank in range(4) for side in (1, -1)}
    assert rows == {(1, 2, "migration"): ("1", "64"), (2, 3, "migration"): ("1", "64"), **halos}


@pytest.mark.parametrize("boundary, neighbours", [("periodic", "26 neighbours each"),
                                                  ("reflect", "14.6 neighbours each")])
def test_check_counts_neighbours_for_a_grid_given_per_rank(godwit, boundary, neighbours):
    output = godwit("check", CONFIGS / "drift.yaml", "--ranks", 64, ranks=1, settings={
        "domain.cells_per_rank": [5, 5, 5], "particles.per_rank": "1e3",
        "domain.boundary": boundary}).stdout
    assert "20 x 20 x 20 cells, 64000 particles" in output
    assert neighbours in output and "up to 26" in output
