import csv
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml
from conftest import ROOT
from studying import CONFIG, STUDY


def succeed(*command, cwd=None):
    done = subprocess.run([*map(str, command)], cwd=cwd, stdin=subprocess.DEVNULL, timeout=600,
                          capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved since, to a name with a space."""
    folder = tmp_path_factory.mktemp("install")
    succeed(os.environ["CMAKE"], "--install", os.path.dirname(os.environ["GODWIT"]),
            "--prefix", folder / "first")
    return (folder / "first").rename(folder / "the prefix")


def test_the_installed_program_and_scripts_work_from_another_folder(prefix, tmp_path):
    config = prefix / "share/godwit/configs/vortex.yaml"
    output = succeed(os.environ["MPIEXEC"], "-n", 2, prefix / "bin/godwit", config,
                     "--set", "output.snapshot_every=200", cwd=tmp_path)
    assert "expected_digest" in output and output.endswith("PASSED\n")
    succeed(prefix / "bin/godwit-plot", "out/vortex", cwd=tmp_path)
    assert list(tmp_path.glob("out/vortex/**/*.png"))
    assert "PASSED" in succeed(prefix / "bin/godwit-verify", config.with_name("prk.yaml"),
                               "--launcher", os.environ["MPIEXEC"], cwd=tmp_path)


def build_example(prefix, name, folder, *options):
    succeed(os.environ["CMAKE"], "-S", prefix / "share/godwit/examples" / name, "-B", folder,
            f"-DCMAKE_PREFIX_PATH={prefix}", *options)
    succeed(os.environ["CMAKE"], "--build", folder)
    return folder


@pytest.fixture(scope="module")
def trap(prefix, tmp_path_factory):
    """The example's program and its config."""
    folder = build_example(prefix, "trap", tmp_path_factory.mktemp("trap"))
    return folder / "trap", prefix / "share/godwit/examples/trap/trap.yaml"


def test_the_example_builds_on_the_installed_library_and_has_one_answer(trap, tmp_path):
    def digest(ranks, *arguments):
        succeed(os.environ["MPIEXEC"], "-n", ranks, *trap, *arguments, cwd=tmp_path)
        report = yaml.safe_load((tmp_path / "out/trap/report.yaml").read_text())
        assert report["checks"][-1]["name"] == "energy"
        return report["digest"]

    whole = digest(1)
    assert digest(2, "--set", "time.steps=30", "--set", "checkpoint.every=30") != whole
    assert digest(3, "--restart", "latest", "--set", "checkpoint.every=1e6") == whole
    last = max(tmp_path.glob("out/trap/checkpoints/step_*.h5"))
    assert succeed(os.environ["MPIEXEC"], "-n", 2, trap[0], "digest",
                   last) == f"Digest: {whole}\n"


def test_a_model_with_no_longest_move_is_refused_the_adjacent_protocol(trap, tmp_path):
    done = subprocess.run([os.environ["MPIEXEC"], "-n", "2", *trap, "--set",
                           "exchange.protocol=adjacent"], cwd=tmp_path, stdin=subprocess.DEVNULL,
                          timeout=60, capture_output=True, text=True)
    assert done.returncode == 2
    [error] = [line for line in done.stderr.splitlines() if line.startswith("godwit: error")]
    assert "exchange.protocol" in error and "give the model a longest_move" in error
    assert not (tmp_path / "out").exists()


@pytest.fixture(scope="module")
def with_protocol(prefix, tmp_path_factory):
    """The program of examples/protocol, which adds the protocol alltoallv."""
    folder = tmp_path_factory.mktemp("protocol")
    return build_example(prefix, "protocol", folder, "-DCMAKE_BUILD_TYPE=") / "godwit_alltoallv"


def rows_of(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def test_an_added_protocol_gives_a_run_the_same_digest(with_protocol, tmp_path):
    (tmp_path / "small.yaml").write_text(CONFIG)

    def report(program, protocol):
        succeed(os.environ["MPIEXEC"], "-n", 3, program, "small.yaml", "--set",
                f"exchange.protocol={protocol}", "--set", f"output.dir={protocol}", cwd=tmp_path)
        return (tmp_path / protocol / "report.yaml").read_text()

    added, usual = report(with_protocol, "alltoallv"), report(os.environ["GODWIT"], "nbx")
    assert re.search("protocol: .?alltoallv", added)
    assert yaml.safe_load(added)["digest"] == yaml.safe_load(usual)["digest"]


@pytest.mark.parametrize("bench", [["exchange", "--bytes", 64, "--repeats", 2],
                                   ["migrate", "--particles", 3000, "--steps", 2]])
def test_a_bench_times_an_added_protocol_unasked(with_protocol, bench, tmp_path):
    succeed(os.environ["MPIEXEC"], "-n", 3, with_protocol, "bench", *bench, "--csv", "times.csv",
            cwd=tmp_path)
    rows = rows_of(tmp_path / "times.csv")
    assert {row["verdict"] for row in rows if row["protocol"] == "alltoallv"} == {"PASSED"}


def test_a_study_compares_an_added_protocol(prefix, with_protocol, tmp_path):
    (tmp_path / "small.yaml").write_text(CONFIG)
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(
        {**STUDY, "ranks": 2, "vary": {"exchange.protocol": ["nbx", "alltoallv"]}}))
    succeed(prefix / "bin/godwit-study", "study.yaml", "--godwit", with_protocol,
            "--launcher", os.environ["MPIEXEC"], cwd=tmp_path)
    points = rows_of(tmp_path / "out/points.csv")
    assert [point["exchange.protocol"] for point in points] == ["nbx", "alltoallv"]
    assert "alltoallv" in (tmp_path / "out/study.html").read_text()


def test_the_simulator_runs_an_added_protocol_unasked(prefix, tmp_path, monkeypatch):
    monkeypatch.setenv("CXXFLAGS", "-O0")
    output = succeed(ROOT / "scripts/simulate", "--build", tmp_path, "--ranks", 8, "--pattern",
                     "dense", "--ranks-per-node", 2, "--add", "alltoallv.cpp",
                     cwd=prefix / "share/godwit/examples/protocol")
    _, _, protocol, microseconds, messages, *_ = output.splitlines()[-1].split()
    assert protocol == "alltoallv" and float(microseconds) > 0 and float(messages) == 7


NOT_FOR_THE_CORE = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON"
                    for name in ("HDF5", "yaml-cpp", "CLI11", "fmt")]
# These builds show what a layer needs and passes on. Optimising them would take most of the time.
UNOPTIMISED = "-DCMAKE_CXX_FLAGS_RELEASE=-DNDEBUG"


def install_layer(folder, layer, *options):
    """Builds a lower library with this build's MPI and Kokkos, and returns its prefix."""
    cache = Path(os.environ["GODWIT"]).with_name("CMakeCache.txt").read_text()
    same = [f"-D{line}" for line in cache.splitlines()
            if line.startswith(("Kokkos_DIR:", "MPI_CXX_COMPILER:"))]
    succeed(os.environ["CMAKE"], "-S", ROOT, "-B", folder / "build", f"-DGODWIT_LAYER={layer}",
            "-DCMAKE_UNITY_BUILD=ON", "-DCMAKE_UNITY_BUILD_BATCH_SIZE=0", *same, *NOT_FOR_THE_CORE,
            UNOPTIMISED, *options)
    succeed(os.environ["CMAKE"], "--build", folder / "build", "--parallel", 2)
    succeed(os.environ["CMAKE"], "--install", folder / "build", "--prefix", folder / "prefix")
    return folder / "prefix"


def build_on(prefix, source, folder, *options):
    """Builds a project, and checks that none of Godwit's own flags reached it."""
    succeed(os.environ["CMAKE"], "-S", source, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}",
            "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", *NOT_FOR_THE_CORE, UNOPTIMISED, *options)
    succeed(os.environ["CMAKE"], "--build", folder)
    commands = (folder / "compile_commands.json").read_text()
    assert not re.findall("-ffp-contract|-fno-math|-fno-trapping|-march=native|-Wshadow", commands)


def test_another_code_moves_its_own_views_with_the_core_alone(tmp_path):
    build_on(install_layer(tmp_path, "core"), ROOT / "examples/library", tmp_path / "example")
    for ranks in (1, 2, 6):
        output = succeed(os.environ["MPIEXEC"], "-n", ranks, tmp_path / "example/library_drift",
                         7, 6000, 9.5, 12)
        figures = dict(word.split("=") for word in output.split())
        assert float(figures["particles"]) == float(figures["weight_on_grid"]) == 6000
        assert float(figures["particle_steps_per_s"]) > 0


def test_the_exchange_needs_mpi_alone(tmp_path):
    no_kokkos = "-DCMAKE_DISABLE_FIND_PACKAGE_Kokkos=ON"
    build_on(install_layer(tmp_path, "comm", no_kokkos), ROOT / "examples/exchange",
             tmp_path / "example", no_kokkos)
    output = succeed(os.environ["MPIEXEC"], "-n", 3, tmp_path / "example/exchange")
    assert sorted(output.splitlines()) == ["rank 0 got 0 from rank 0", "rank 0 got 10 from rank 1",
                                           "rank 1 got 20 from rank 2"]


def test_the_whole_installation_serves_the_core_without_the_rest(prefix, tmp_path):
    succeed(os.environ["CMAKE"], "-S", prefix / "share/godwit/examples/library", "-B", tmp_path,
            f"-DCMAKE_PREFIX_PATH={prefix}", *NOT_FOR_THE_CORE)
