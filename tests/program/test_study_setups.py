"""Studies that vary how the program is run, and studies of its benches."""

import shlex

import pytest
from scripting import script, tool
from studying import AWKWARD, GODWIT, MPIEXEC, Study


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path / AWKWARD)


def logging_build(study, name):
    """A build whose ranks log its name, the launcher's mark and a variable."""
    script(study.folder / name / "godwit",
           f'[[ $1 != /* ]] || echo "{name} $LAUNCHED $Mixed_case" >> seen\nexec "{GODWIT}" "$@"')
    return name


def test_each_build_launcher_and_environment_reaches_the_ranks(study):
    # Like mpirun on another node, the first launcher passes on no variable of the study's.
    study.write(ranks=1, environment=["Mixed_case=common"], vary={
        "build": [logging_build(study, "a=1"), logging_build(study, "b") + "/godwit"],
        "launcher": {"clean": f"env -u Mixed_case LAUNCHED=x {MPIEXEC}"},
        "environment": {"plain": None, "odd": shlex.quote(f"Mixed_case={AWKWARD} {{ranks}}")}})
    assert "All good runs share the digest" in study()
    assert (study.folder / "seen").read_text().splitlines() == [
        f"{build} x {value}" for build in ("a=1", "b")
        for value in ("common", f"{AWKWARD} {{ranks}}")]
    assert study.column("environment") == ["plain", "odd"] * 2
    assert len(set(study.column("baseline_folder"))) == 1
    assert not list(study.folder.rglob("oops"))


def test_nodes_reach_the_launcher_and_are_confirmed_by_the_run(study):
    launcher = study.launcher('echo "$@" | cut -d" " -f1-4 >> seen; shift 2')
    study.write(launcher=f"{launcher} {{nodes}} {{ranks_per_node}}", vary={"nodes": [1, 2]})
    printed = study(status=1)
    assert (study.folder / "seen").read_text().splitlines() == ["1 1 -n 1", "1 2 -n 2", "2 1 -n 2"]
    assert "2 ranks, nodes=2: asked for 2 nodes, but the launcher gave 1" in printed
    assert study.column("status") == ["done", "done", "failed"] and "on 1 node" in printed


def test_a_job_asks_for_its_nodes_and_runs_a_bench(study):
    study.write(kind="bench", bench="exchange", config=None, ranks=None, nodes=[1, 3],
                ranks_per_node=2, launcher=MPIEXEC, environment=[f"A={AWKWARD}"],
                set={"protocol": ["pcx", "nbx"], "pattern": "dense", "bytes": 8, "repeats": 2})
    study("--slurm")
    (small,), (large,) = (study.folder.glob(f"out/jobs-1/r{ranks}-*") for ranks in (2, 6))
    assert {"--nodes=3", "--ntasks=6", "--ntasks-per-node=2"} <= set(large.read_text().split())
    tool(small.name, scripts=small.parent, cwd="/")
    assert "the fastest of 2 on 2 ranks on 1 node" in study("--collect", status=1)
    (table,) = study.folder.glob("out/points/r2-*/run-1/bench.csv")
    measured = study.table(table)
    assert study.column("protocol") == [*(row["protocol"] for row in measured), ""]
    assert [float(value) for value in study.column("value")[:2]] == [
        float(row["microseconds"]) for row in measured]
    assert study.column("status") == ["done", "done", "pending"]
    assert not list(study.folder.rglob("oops"))


def test_a_bench_without_a_table_gives_each_figure_a_panel(study):
    study.write(kind=None, bench="halo", config=None, ranks=2, launcher=MPIEXEC,
                set={"cells": 16, "repeats": 2})
    printed = study()
    (log,) = study.folder.glob("out/points/*/run-1/log.txt")
    assert "fill_us={} sum_us={}".format(*study.column("value")) in log.read_text()
    assert "bench halo: fill time (cells=16" in printed and "2 ranks on 1 node" in printed


BENCH = {"kind": "bench", "config": None, "bench": "exchange"}


@pytest.mark.parametrize("keys, message", [
    (BENCH | {"bench": "exchnge"}, "did you mean exchange?"),
    (BENCH | {"set": {"byte": 8}}, "did you mean bytes?"),
    (BENCH | {"vary": {"protocol": ["nbx", "--help"]}}, "--protocol: --help not in"),
    (BENCH | {"set": {"csv": "x"}}, "the study gives each run a file"),
    ({"vary": {"build": [GODWIT, "no/such"]}}, "no/such is not a program"),
    ({"vary": {"launcher": [MPIEXEC, "no-such"]}}, "the launcher 'no-such' was not found"),
    ({"vary": {"nodes": [1, 2]}}, "the launcher must have {nodes} or {ranks_per_node}"),
    ({"launcher": "mpirun -N {nodes}"}, "the study gives no nodes"),
])
def test_a_wrong_setup_is_named_before_anything_runs(study, keys, message):
    study.write(**keys)
    assert message in study(status=2)
    assert not (study.folder / "out").exists()
