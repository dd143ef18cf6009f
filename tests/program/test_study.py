import fcntl
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml
from conftest import ROOT
from scripting import QUICK_MPI, script, tool
from studying import AWKWARD, CONFIG, GODWIT, MPIEXEC, Study

sys.path.insert(0, str(ROOT / "scripts"))
from tools.cli import InputError  # noqa: E402
from tools.outcome import complaint  # noqa: E402
from tools.study import spec  # noqa: E402
from tools.study.tables import as_csv  # noqa: E402


def read_study(path):
    return spec.read_study(path, Path(GODWIT))


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path / AWKWARD)


def test_a_strong_study_gives_its_figures_and_survives_a_change(study):
    study.write(repeats=2, cores=1, launcher=MPIEXEC, vary={"exchange.protocol": ["NBX", "pcx"]})
    assert "All good runs share the digest" in study()
    assert study.column("exchange.protocol") == ["nbx", "nbx", "pcx", "pcx"]
    assert study.column("oversubscribed") == ["false", "true"] * 2

    def times(row):
        reports = [yaml.safe_load(path.read_text())
                   for path in (study.folder / "out" / row["folder"]).glob("*/report.yaml")]
        assert [r["config"]["exchange"]["protocol"] for r in reports] == [
            row["exchange.protocol"]] * 2
        return [r["timed_seconds"]["max"] / r["timed_steps"] for r in reports]
    *ones, two = (study.table()[index] for index in (0, 2, 3))
    assert float(two["seconds_per_step_max"]) == max(times(two))
    fastest = min(sum(times(one)) for one in ones)
    assert float(two["speedup"]) == pytest.approx(fastest / sum(times(two)))
    assert float(two["efficiency"]) == pytest.approx(float(two["speedup"]) / 2)
    page = (study.folder / "out/study.html").read_text()
    assert page.count('src="data:image/svg+xml') == page.count("src=") == 4
    assert "R&amp;D &lt;b&gt;" in page and "<b>" not in page

    before = study.table()
    study.write(ranks=[1], launcher=MPIEXEC)
    (study.folder / "small.yaml").write_text(CONFIG + "seed: 2\n")
    assert "0 of 4 earlier points still apply" in study()
    assert study.column("runs") == ["1"] and study.column("digest") != [before[0]["digest"]]
    assert study.table("previous-1/points.csv") == before
    assert len(list(study.folder.glob("out/previous-1/charts/*.svg"))) == 4
    assert len(list(study.folder.glob("out/points/*/run-*/report.yaml"))) == 9


@pytest.mark.parametrize("kind, size", [("strong", "count"), ("weak", "per_rank")])
def test_variants_of_one_problem_share_a_baseline_and_other_problems_do_not(study, kind, size):
    study.write(kind=kind, launcher=MPIEXEC, vary={
        "particles": [{size: 100}, {size: 200}], "exchange.protocol": ["nbx", "pcx"]})
    study()
    # With 100 particles, pcx is the slower on both rank counts, although it gains more from them.
    for folder, seconds in zip(study.column("folder"), [8, 5, 16, 8, 40, 25, 20, 10]):
        path = study.folder / "out" / folder / "run-1/report.yaml"
        report = yaml.safe_load(path.read_text())
        report["timed_seconds"]["max"] = seconds
        path.write_text(yaml.safe_dump(report))
    assert study("--collect").count("2 variants of one problem share a baseline") == 2
    expected = {"strong": [1, 0.8, 0.5, 0.5, 0.5, 0.4, 1, 1],
                "weak": [1, 1.6, 0.5, 1, 0.5, 0.8, 1, 2]}[kind]
    assert list(map(float, study.column("efficiency"))) == pytest.approx(expected)
    folders = study.column("folder")
    assert study.column("baseline_folder") == [folders[0]] * 4 + [folders[6]] * 4


def test_a_failed_or_hung_point_loses_no_other_and_is_tried_again(study):
    launcher = study.launcher('[[ -e mended || $2 == 2 ]] || { [[ $2 == 1 ]] && echo no nodes && '
                              'exit 7; echo $$ > pid; exec sleep 100; }')
    study.write(ranks=[1, 3], launcher=launcher, timeout=5, repeats=2)
    printed = study(status=1)
    assert "1 rank: exit status 7: no nodes" in printed and "3 ranks: timed out" in printed
    assert study.column("status") == ["failed", "timed out"] and len(study.table("runs.csv")) == 2
    assert not Path("/proc", (study.folder / "pid").read_text().strip()).exists()

    study.write(launcher=launcher)
    study(status=1)
    assert study.column("status") == ["failed", "done"]
    assert study.column("baseline_cores") == ["", "2"]
    assert "2 ranks is the baseline" in (study.folder / "out/study.html").read_text()
    (study.folder / "mended").touch()
    printed = study()
    assert "1 done before" in printed and "an earlier run failed" in printed
    assert "is the baseline" not in printed
    assert study.column("runs") == ["1", "1"]


def test_a_varied_section_is_one_variant_on_all_ranks(study):
    clump = {"per_rank": 100, "distribution": "gaussian", "sigma": [1, 1, 1],
             "center": ["2." + "0" * 40 + "1"] * 3}
    study.write(kind="weak", launcher=MPIEXEC, set={"domain.cells_per_rank": [4, 4, 4]},
                vary={"particles": [{"per_rank": "1e2"}, clump], "domain.upper": [None]})
    assert "Warning" not in study()  # The long label leaves room for its bar.
    assert study.column("baseline_cores") == ["1"] * 4
    assert study.column("vary.particles")[:2] == ["{per_rank: 100}"] * 2
    assert study.column("particles") == ["100", "200"] * 2


def test_collecting_takes_new_repeats_and_cores(study):
    study.write(launcher=MPIEXEC, cores=1)
    study()
    study.write(launcher=MPIEXEC, cores=2, repeats=2)
    assert "2 of 2 points still lack runs" in study("--collect", status=1)
    assert study.column("oversubscribed") == ["false"] * 2


def test_a_stopped_study_keeps_what_it_has(study):
    study.write(launcher=study.launcher('[[ $2 == 1 ]] || { touch waiting; exec sleep 100; }'))
    with subprocess.Popen([ROOT / "scripts/study", f"{AWKWARD}.yaml", "--godwit", GODWIT],
                          cwd=study.folder, env={**os.environ, **QUICK_MPI}) as job:
        while job.poll() is None and not (study.folder / "waiting").exists():
            time.sleep(0.05)
        second = study("--collect", status=2)
        job.send_signal(signal.SIGTERM)
    assert job.returncode == 130 and "another study is running" in second
    assert study.column("status") == ["done", "pending"]


def test_a_study_respects_an_fcntl_lock(study):
    study.write(launcher=MPIEXEC)
    (study.folder / "out").mkdir()
    with open(study.folder / "out/.study.lock", "w") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        assert "another study is running" in study(status=2)


RULE = "-" * 74 + "\n"
WARNINGS = (f"srun: Warning: can't honor --ntasks-per-node\n{RULE}WARNING: a device failed\n\n"
            f"Its port has an error.\n{RULE}")


@pytest.mark.parametrize("log, cause", [
    ("Godwit 1.0\n1: godwit: error: the disk is full\n", "the disk is full"),
    ("srun: error: Unable to create step\n", "srun: error: Unable to create step"),
    ("Godwit 1.0\nsrun: error: n1: task 0: Killed\nslurmstepd: error: Detected 1 oom-kill event\n",
     "slurmstepd: error: Detected 1 oom-kill event"),
    (f"Godwit 1.0\nstep 5\n{RULE}Primary job  terminated normally, but\nthe job is aborted\n{RULE}"
     f"{RULE}rank 1 exited\non signal 9\n{RULE}", "rank 1 exited on signal 9"),
    ("no nodes\nsrun: error: n1: task 0: Exited with exit code 7\n", "no nodes"),
    ("Godwit 1.0\nstep 5\n", ""),
])
def test_a_failure_quotes_its_cause_and_not_a_warning(tmp_path, log, cause):
    (tmp_path / "log").write_text(WARNINGS + log)
    assert complaint(tmp_path / "log") == cause


def test_runs_that_are_not_what_was_asked_for_fail_the_study(study):
    study.write(ranks=[1, 2, 3], launcher=study.launcher(
        'case $2 in 2) set -- "$@" --set seed=2 ;; 3) set -- -n 1 "${@:3}" ;; esac'))
    printed = study(status=1)
    assert "One problem gave different digests" in printed
    assert "asked for 3 ranks, but the launcher gave 1" in printed


def test_threads_that_a_build_lacks_give_no_point(study):
    def claiming(back_end):
        return script(study.folder / back_end, f'[[ $1 != --version ]] || exec echo Kokkos 4 '
                      f'{back_end}\nOMP_NUM_THREADS=1 exec "{GODWIT}" "$@"')
    study.write(ranks=1, threads=2, launcher=MPIEXEC)
    assert "Serial back end" in study(godwit=claiming("Serial"), status=2)
    assert "asked for 2 threads" in study(godwit=claiming("OpenMP"), status=1)
    assert study.column("runs") == ["0"]


def test_the_jobs_of_a_weak_study_need_only_a_shell(study):
    """test_slurm.py submits such jobs to Slurm."""
    study.write(kind="weak", set={"particles.per_rank": "1e3", "domain.cells_per_rank": [4, 4, 4]},
                slurm={"cores_per_node": 1, "options": {"comment": AWKWARD, "exclusive": True},
                       "setup": ["touch ready"]}, launcher=MPIEXEC)
    study("--slurm")
    assert "2 of 2 points still lack runs" in study("--collect", status=1)
    (job,) = study.folder.glob("out/jobs-1/r2-*.sbatch")
    options = [word for line in job.read_text().splitlines() if line.startswith("#SBATCH")
               for word in shlex.split(line)]
    assert {"--nodes=2", "--ntasks=2", f"--comment={AWKWARD}", "--exclusive"} <= set(options)
    assert "--threads-per-core=1" in options

    for job in study.folder.glob("out/jobs-1/*.sbatch"):
        tool(job.name, scripts=job.parent, cwd="/", env={"SLURM_JOB_CPUS_PER_NODE": "1(x2)"})
    study.write(kind="weak", ranks=[1, 4])
    assert "has changed since" in study("--collect")
    one, two = study.table()
    assert (two["particles"], two["cells"], two["oversubscribed"]) == ("2000", "128", "false")
    assert float(two["efficiency"]) == pytest.approx(
        float(one["seconds_per_step"]) / float(two["seconds_per_step"]))
    assert (study.folder / "ready").exists() and not list(study.folder.rglob("oops"))


def test_a_job_leaves_hardware_threads_to_a_study_that_has_a_hint(study):
    study.write(ranks=1, slurm={"options": {"hint": "multithread"}})
    study("--slurm")
    (job,) = study.folder.glob("out/jobs-1/*.sbatch")
    assert "--hint=multithread" in job.read_text() and "threads-per-core" not in job.read_text()


@pytest.mark.parametrize("keys, message", [
    ({"kind": "weak"}, "grows with the ranks, but it has 1000 particles on 1 rank and 1000 on 2"),
    ({"set": {"particles.per_rank": 10}}, "a strong study needs one problem"),
    ({"vary": {"exchange.protocl": ["nbx"]}}, "exchange.protocl: unknown key"),
])
def test_a_wrong_problem_is_named_before_anything_runs(study, keys, message):
    study.write(launcher=MPIEXEC, **keys)
    assert message in study(status=2)
    assert not (study.folder / "out").exists()


PLAIN = "kind: strong\nconfig: é.yaml\nranks: [1, 10]\nset: {time.steps: 5}\n"


@pytest.mark.parametrize("data", [
    PLAIN.encode("utf-8-sig"), PLAIN.encode("utf-16"), PLAIN.encode("utf-16-be"),
    PLAIN.replace("\n", " \t\r\n").encode(),
    PLAIN.replace(" ", "\t").replace("\n", "\t# why\n\t\n").encode(),
    "KIND: Strong\nConfig: 'é.yaml '\nranks: ['010', 1e0]\nset: {Time: {Steps: '5'}}".encode(),
    ("<<: [{kind: strong, ranks: 7}, {kind: weak, config: é.yaml}]\nranks: [1, 1_0]\n"
     "set: {<<: &a {time.steps: 5}}\nvary:\n").encode(),
])
def test_spellings_give_the_same_study(tmp_path, data):
    path = tmp_path / "study.yaml"
    path.write_text(PLAIN, encoding="utf-8")
    plain = read_study(path)
    path.write_bytes(data)
    assert read_study(path) == plain and plain.ranks == [1, 10]


@pytest.mark.parametrize("message, text", {
    "did you mean repeats": PLAIN + "repeat: 2",
    "study.yaml:5: kind: duplicate key": PLAIN + "Kind: weak",
    "vary.a.b: is given twice": PLAIN + "vary: {a.b: [1], a: {b: [2]}}",
    "both set and vary": PLAIN + "vary: {time: {steps: [1]}}",
    "time.steps would be lost": PLAIN + "vary: {time: [{dt: 1}, {dt: 2}]}",
    "repeats: expected a whole number": PLAIN + "repeats: 1e999999999",
    "threads: expected a whole number": PLAIN + "threads: [1.5]",
    "slurm.options.a-b: expected a line": PLAIN + 'slurm: {options: {a-b: "x\\ny"}}',
    "limit of 1000": PLAIN + f"vary: {{a: {list(range(501))}}}",
    "keys lose their letter case": PLAIN + "environment: {OMPI_MCA_btl: tcp}",
    "vary.environment: expected NAME=value": PLAIN + "vary: {environment: [A=1 -i]}",
    "use the key threads": PLAIN + "environment: OMP_NUM_THREADS=2",
    "launcher is both a key": PLAIN + "launcher: a\nvary: {launcher: [b]}",
    "10 ranks do not divide evenly among 4": PLAIN + "vary: {nodes: [1, 4]}",
    "20 nodes need more ranks than 10": PLAIN + "nodes: [1, 20]",
    "in place of ranks": PLAIN + "nodes: 1\nranks_per_node: 2",
    "bench: needs kind: bench": PLAIN + "bench: halo",
    "a second YAML document": PLAIN + "---\n" + PLAIN,
    "is empty": "",
    "kind: is missing": "ranks: 1",
    "'key: value'": "[1]",
    "slurm: expected keys and values": PLAIN + "slurm: 1",
    "nested more than 32 deep": "a: " + "[" * 100 + "]" * 100,
    "study.yaml:1: an alias refers to": "a: &a [*a]",
    "more than 500000 values": "k0: &k0 [x]\n" + "".join(
        f"k{i + 1}: &k{i + 1} [{f'*k{i},' * 9}]\n" for i in range(9)),
    "save the file as UTF-8": PLAIN + "output: caf\udce9",
    "is not text": PLAIN + 'slurm: {setup: ["a\\0"]}',
}.items(), ids=lambda text: ascii(text[:20]))
def test_a_wrong_file_gets_a_message(tmp_path, message, text):
    path = tmp_path / "study.yaml"
    path.write_text(text, encoding="utf-8", errors="surrogateescape")
    with pytest.raises(InputError, match=message):
        read_study(path)


def test_any_text_reaches_the_study_unchanged(tmp_path):
    text = 'a "b" \\ \t\n\x01 é \U0001f426 {c}'
    path = tmp_path / "study.yaml"
    path.write_text(PLAIN + yaml.safe_dump({"slurm": {"setup": [text, "null"]}}), encoding="utf-8")
    assert read_study(path).slurm.setup == [text, "null"]


def test_an_empty_map_is_a_value(tmp_path):
    path = tmp_path / "study.yaml"
    path.write_text(PLAIN.replace("time.steps: 5", "plasma: {species: {}}"), encoding="utf-8")
    assert read_study(path).settings == {"plasma.species": {}}


def test_an_old_python_is_named(tmp_path):
    old = ("import os, runpy, sys; sys.path.insert(0, os.path.dirname(sys.argv[1])); "
           "sys.version_info = (3, 6, 15); runpy.run_path(sys.argv[1], run_name='__main__')")
    printed = tool("study", cwd=tmp_path, status=2, python=(sys.executable, "-c", old))
    assert "is Python 3.6, and 3.10 or later is needed" in printed


def test_the_shipped_studies_name_their_configs():
    for kind in ("strong", "weak"):
        shipped = read_study(ROOT / "studies" / f"{kind}.yaml")
        assert shipped.kind == kind and shipped.config.is_file()


def test_a_spreadsheet_finds_no_formula():
    assert as_csv([{"a": "=1+1", "b": "-2.5", "c": 'x,"y"'}]) == 'a,b,c\n\'=1+1,-2.5,"x,""y"""\n'
