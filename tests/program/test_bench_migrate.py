import csv
import re

import pytest
from conftest import PROBLEMS, with_fault

MIGRATE = ("bench", "migrate")
HEADER = "from,to,kind,messages,bytes\n"


def measure(godwit, *arguments, ranks):
    """The CSV's one row, with its numbers as numbers."""
    godwit(*MIGRATE, *arguments, "--protocol", "nbx", "--csv", "times.csv", ranks=ranks)
    [row] = godwit.diagnostics(".", "times.csv")
    assert (row.pop("protocol"), row.pop("verdict")) == ("nbx", "PASSED")
    return {key: float(value) for key, value in row.items()}


@pytest.mark.parametrize("ranks, fraction, partners, size, imbalance", [
    (1, 0, 0, 64, 1), (3, 0, 0, 64, 3), (2, 1, 1, 16, 1), (2, 0.3, 1, 200, 1.7),
    (3, 0.2, 1, 64, 2.5), (4, 0.001, 3, 72, 1), (4, 0.9, 3, 64, 2), (4, 0.5, 1, 24, 2.9),
    (5, 0.05, 3, 1024, 1.5), (5, 1, 4, 64, 1.01), (6, 1, 3, 64, 2.2), (7, 0.01, 2, 64, 6.5),
    (6, 0.001, 1, 64, 1.35)])
def test_each_setting_is_met_whatever_the_others(godwit, ranks, fraction, partners, size,
                                                 imbalance):
    row = measure(godwit, "--particles", 30011, "--fraction", fraction, "--partners", partners,
                  "--bytes", size, "--imbalance", imbalance, "--steps", 5, ranks=ranks)
    assert (row["particles"], row["partners"], row["bytes"]) == (30011, partners, size)
    assert row["messages_per_rank"] == partners
    assert row["fraction"] == pytest.approx(fraction, abs=3 / 30011)
    assert row["imbalance"] == pytest.approx(imbalance, rel=1e-3)


def test_the_settings_hold_from_the_first_step_to_the_last(godwit):
    short, long = [measure(godwit, "--particles", 999, "--fraction", 0.6, "--partners", 3,
                           "--imbalance", 2, "--steps", steps, ranks=5) for steps in (1, 60)]
    for key in ("particles", "fraction", "partners", "imbalance", "bytes_per_rank"):
        assert short[key] == long[key]


def test_every_protocol_is_timed_and_checked(godwit):
    listed = re.search(r"--protocol \S*\{(\S+)\}", godwit(*MIGRATE, "--help", ranks=1).stdout)[1]
    text = godwit(*MIGRATE, "--particles", "1e4", "--steps", 2, "--fan-out", 2, "--imbalance", 1.4,
                  ranks=5).stdout
    rows = list(csv.DictReader(text.split("\n\n")[1].splitlines()))
    assert [row["protocol"] for row in rows] == listed.split(",")
    assert {(row["verdict"], row["fraction"], row["partners"]) for row in rows} == {
        ("PASSED", "0.05", "4")}


@pytest.mark.parametrize("fault, part", [
    ("flip 1", "the ids have changed"), ("flip 2", "off by 0, 1 words are wrong"),
    ("flip 16", "off by 0, 1 words are wrong"), ("drop 64", "off by 1, 0 words"),
    ("divert 1", "off by 200, 100 words are wrong")])
def test_a_damaged_lost_or_misrouted_particle_fails_the_bench(godwit, fault, part):
    done = godwit(*MIGRATE, "--particles", 3000, "--fraction", 0.1, "--partners", 1, "--protocol",
                  "nbx", ranks=3, wrapper=with_fault(f"0 {fault}"), status=1)
    assert part in done.stdout and ",FAILED" in done.stdout and "PASSED" not in done.stdout


@pytest.mark.parametrize("ranks, arguments, part", [
    (1, "--fraction 0.1", "needs at least 2 ranks"),
    (3, "--partners 3", "needs at least 4 ranks"),
    (3, "--partners 0 --fraction 0.1", "needs --partners of at least 1"),
    (3, "--particles 50 --fraction 0.1", "is 5 leavers, too few"),
    (3, "--imbalance 3.5", "more than the number of ranks"),
    (2, "--fraction 0.5 --imbalance 1.6", "the most is 1.5"),
    (1, "--fraction nan", "--fraction: expected a number from 0 to 1"),
    (1, "--imbalance 0.5", "--imbalance: expected a number from 1"),
    (1, "--bytes 100", "such as 96 or 104"),
    (2, "--particles 1e15", "cannot fit in memory"),
    (1, "--replay a.csv --fraction 0.1", "excludes"),
    (2, "--replay a.csv", "a.csv: cannot read it")])
def test_an_impossible_pattern_gets_one_error_and_no_file(godwit, ranks, arguments, part):
    assert part in godwit.error(*MIGRATE, *arguments.split(), "--csv", "times.csv", ranks=ranks)
    assert list(godwit.folder.iterdir()) == []


@pytest.mark.parametrize("model, more", [
    ("flow", {}),
    ("drift", {"particles.count": 300, "domain.boundary": "periodic", "drift.particle_bytes": 104,
               "drift.velocity": [5, 0, 0]})])
def test_a_replay_sends_what_the_run_sent(godwit, model, more):
    config, settings = PROBLEMS[model]
    report = godwit.run(config, ranks=5, settings={**settings, **more, "output.traffic": "true"})
    row = measure(godwit, "--replay", "out/traffic.csv", "--replay-steps", report["step"],
                  "--particles", "2e4", ranks=5)
    assert row["bytes_per_rank"] == pytest.approx(report["bytes_per_step"])
    assert row["partners"] == pytest.approx(report["partners_per_step"])
    assert row["bytes"] == more.get("drift.particle_bytes", row["bytes"])


PLAIN = HEADER + "0,1,migration,10,1280000\n0,1,halo,20,999\n2,0,migration,5,64000\n"
SPREADSHEETS = {
    "as written": PLAIN.encode(),
    "Excel's UTF-8": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Unicode text": PLAIN.replace(",", "\t").replace("1280000", "1\u202f280\u202f000").encode(
        "utf-16"),
    "old line ends": PLAIN.replace("\n", "\r").rstrip().encode(),
    "German": b"sep=;\nfrom;to;kind;messages;bytes\n0;1;migration;10,00;1,28E+06\n"
              b"2;0;migration;5;64.000\n;;;;\n",
    "edited": b'\n"Bytes", To ,note,From,Messages,\n"1,280,000.00",1,"a ""b"",\nc",0,10,\n'
              b'6.4E+04,0,5" disk,2,5\n640,1,,1,1\n0,2,,1,0\n',
}


@pytest.mark.parametrize("contents", SPREADSHEETS.values(), ids=SPREADSHEETS)
def test_a_table_is_read_as_a_spreadsheet_saves_it(godwit, contents):
    (godwit.folder / "traffic.csv").write_bytes(contents)
    row = measure(godwit, "--replay", "traffic.csv", "--particles", "1e5", ranks=3)
    assert [row[key] for key in ("steps", "bytes", "partners", "bytes_per_rank")] == [
        30, 64, 1.5 / 3, 1344000 / 10 / 3]


@pytest.mark.parametrize("text, arguments, part", [
    ("", "", "has no column 'from'"),
    ("from,to,size\n0,1,64\n", "", "has no column 'bytes'"),
    (HEADER + "0,1,halo,1,64\n", "", "has no migration"),
    (HEADER + "0,1,migraton,1,64\n", "", "t.csv:2: kind: expected migration or halo"),
    (HEADER + "\n0,1,migration,1,-64\n", "", "t.csv:3: bytes: expected a whole number"),
    (HEADER + "0,1,migration,1\n", "", "t.csv:2: bytes: expected a whole number"),
    (HEADER + "0,1,migration,1,64,000\n", "", "t.csv:2: has more cells"),
    (HEADER + '0,1,migration,1,"64\n', "", "t.csv:2: a quote is never closed"),
    (HEADER + "0,1,migration,0,64\n", "", "t.csv:2: has bytes, but no messages"),
    (HEADER + "0,1,migration,1,64\n" * 2, "", "t.csv:3: repeats the ranks of line 2"),
    (HEADER + "0,7,migration,1,64\n", "", "has traffic for 8 ranks, but this job has 2"),
    (HEADER + "0,1,migration,1,1000000000000000000\n", "", "more in a step than any memory"),
    (HEADER + "0,1,migration,1,640\n", "--particles 329", "the warm-up need 330"),
    (HEADER + "0,1,migration,1,640\n", "--csv ./t.csv", "would overwrite")])
def test_a_bad_table_gets_one_error(godwit, text, arguments, part):
    (godwit.folder / "t.csv").write_text(text)
    assert part in godwit.error(*MIGRATE, "--replay", "t.csv", *arguments.split())
    assert (godwit.folder / "t.csv").read_text() == text
