"""examples/port, and how scripts/verify judges ports of each tier."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import CONFIGS, PROBLEMS, ROOT, Godwit
from scripting import script, tool
from test_install import succeed

GODWIT, MPIEXEC, CMAKE = (os.environ[name] for name in ("GODWIT", "MPIEXEC", "CMAKE"))
CAN_FUSE = platform.machine() != "x86_64" or " fma " in Path("/proc/cpuinfo").read_text()


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Builds the port on an installation, with Kokkos out of reach."""
    folder = tmp_path_factory.mktemp("port")
    succeed(CMAKE, "--install", os.path.dirname(GODWIT), "--prefix", folder / "prefix")

    def build(name, *options):
        succeed(CMAKE, "-S", ROOT / "examples/port", "-B", folder / name, *options,
                f"-DCMAKE_PREFIX_PATH={folder / 'prefix'}",
                "-DCMAKE_DISABLE_FIND_PACKAGE_Kokkos=ON")
        succeed(CMAKE, "--build", folder / name)
        return folder / name / "port"
    return build


@pytest.fixture(scope="module")
def port(build):
    return build("exact")


@pytest.fixture(scope="module")
def configs(tmp_path_factory):
    """Resolved configs of small problems, each with its digest."""
    godwit = Godwit(tmp_path_factory.mktemp("configs"))
    for model in ("drift", "plasma"):
        config, settings = PROBLEMS[model]
        settings = {**settings, "time.steps": 40}
        settings["expect.digest"] = f'"{godwit.run(config, settings=settings)["digest"]}"'
        text = godwit("check", CONFIGS / config, settings=settings, ranks=1).stdout
        (godwit.folder / f"{model}.yaml").write_text(text)
    return {model: godwit.folder / f"{model}.yaml" for model in ("drift", "plasma")}


def advance(godwit, port, *arguments, ranks, threads=1):
    return subprocess.run([MPIEXEC, "-n", str(ranks), port, *map(str, arguments)], text=True,
                          cwd=godwit.folder, env={**os.environ, "OMP_NUM_THREADS": str(threads)},
                          stdin=subprocess.DEVNULL, capture_output=True, timeout=120)


@pytest.mark.parametrize("model, changes", [
    ("drift", {}), ("drift", {"time.dt": 5, "domain.boundary": "[periodic, reflect, periodic]"}),
    ("drift", {"particles.count": 2}), ("drift", {"drift.particle_bytes": 168}), ("plasma", {}),
    ("plasma", {"domain.cells": [3, 2, 1], "plasma.mode": [1, 0, 0]})])
def test_the_port_gives_godwits_digest(godwit, port, model, changes):
    config, settings = PROBLEMS[model]
    expected = godwit.run(config, settings={**settings, **changes, "output.snapshot_every": 25})
    start = "out/snapshots/step_000000.h5"
    for ranks, threads, *arguments in [(1, 2, start, "one.h5", 25), (3, 1, start, "half.h5", 11),
                                       (3, 1, "half.h5", "three.h5", 14)]:
        done = advance(godwit, port, *arguments, ranks=ranks, threads=threads)
        assert done.returncode == 0, done.stderr
    for name in ("one.h5", "three.h5"):
        assert godwit("digest", name, ranks=1).stdout == f"Digest: {expected['digest']}\n"


def test_the_port_refuses_what_it_cannot_do(godwit, port):
    config, settings = PROBLEMS["prk"]
    godwit.run(config, settings={**settings, "time.steps": 0, "checkpoint.every": 1})
    config, settings = PROBLEMS["plasma"]
    godwit.run(config, out="wide", settings={**settings, "time.steps": 0, "checkpoint.every": 1,
                                             "plasma.shape": 2})
    godwit.run("thermal-plasma.yaml", out="walls", settings={
        "domain.cells": [4, 4, 4], "domain.boundary": "reflect", "time.steps": 0,
        "checkpoint.every": 1})
    start, wide, walls = (f"{out}/checkpoints/step_000000.h5" for out in ("out", "wide", "walls"))
    for arguments, message in [((start, "new.h5", 1), "prk is not ported"),
                               ((wide, "new.h5", 1), "plasma.shape other than 1"),
                               ((walls, "new.h5", 1), "between walls"),
                               ((start, start, 1), "exists"), ((start, "new.h5", "1x"), "usage"),
                               (("absent.h5", "new.h5", 1), "absent.h5")]:
        done = advance(godwit, port, *arguments, ranks=2)
        assert done.returncode == 2
        assert len(re.findall(f"port: error: .*{message}", done.stderr)) == 1


def verify(folder, *arguments, status=0):
    return tool("verify", "--godwit", GODWIT, "--launcher", MPIEXEC, "-n", 1, *arguments,
                cwd=folder, status=status)


def test_verify_passes_the_port_by_its_digest(tmp_path, port, configs):
    assert verify(tmp_path, *configs.values(), "--port", port).count("same digest") == 2


@pytest.mark.skipif(not CAN_FUSE, reason="this processor has no fused multiply-add")
def test_a_fused_port_passes_only_within_a_tolerance(tmp_path, build, configs):
    flags = "-mfma" if platform.machine() == "x86_64" else ""
    fused = build("fused", "-DPORT_FUSE=ON", f"-DCMAKE_CXX_FLAGS={flags}")
    printed = verify(tmp_path, *configs.values(), "--port", fused, "--tolerance", 1e-11)
    assert len(re.findall(r"PASSED .* within \d\.\de-1\d", printed)) == 2
    printed = verify(tmp_path, configs["plasma"], "--port", fused, status=1)
    assert "The first step that differs is 1," in printed
    assert "by more than 1e-18" in verify(tmp_path, configs["plasma"], "--port", fused,
                                          "--tolerance", 1e-18, status=1)


def spoiled(folder, port, statement):
    """The port, and then a change to the state that it has written after `steps` steps."""
    (folder / "spoil.py").write_text(
        "import sys, h5py\nsteps = int(sys.argv[2])\nwith h5py.File(sys.argv[1], 'r+') as file:\n"
        f"    state = file[f'data/{{steps}}']\n    {statement}\n")
    return script(folder / "wrong", f'"{port}" "$@" && "{sys.executable}" spoil.py "$2" "$3"')


@pytest.mark.parametrize("model, statement, message", [
    ("plasma", "state['meshes/B/y'][0, 0, 0] += 1e-7", r"meshes/B .* at cell \[0, 0, 0\] +DIFFERS"),
    ("drift", "ids = state['particles/particles/id']; ids[:2] = ids[:2][::-1]",
     "position .* DIFFERS"),
    # These two are right in the short run.
    ("plasma", "state['meshes/E/x'][0, 0, 0] += 1e-6 * (steps > 25)", "failed the check gauss_law"),
    ("drift", "state['particles/particles/velocity/x'][0] *= 1 + (steps > 25)",
     "failed the check closed_form")])
def test_a_wrong_port_fails_whatever_the_tolerance(tmp_path, port, configs, model, statement,
                                                   message):
    printed = verify(tmp_path, configs[model], "--port", spoiled(tmp_path, port, statement),
                     "--tolerance", 1e-9, status=1)
    assert re.search(message, printed), printed


def test_a_port_that_writes_nothing_fails(tmp_path, configs):
    assert "state.h5: No such file" in verify(tmp_path, configs["drift"], "--port", "true",
                                              "--tolerance", 1e-9, status=1)
