import os
import subprocess

import pytest
import yaml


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


def test_the_example_builds_on_the_installed_library_and_has_one_answer(prefix, tmp_path):
    example = prefix / "share/godwit/examples/trap"
    succeed(os.environ["CMAKE"], "-S", example, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    succeed(os.environ["CMAKE"], "--build", tmp_path)

    def digest(ranks, *arguments):
        succeed(os.environ["MPIEXEC"], "-n", ranks, tmp_path / "trap", example / "trap.yaml",
                *arguments, cwd=tmp_path)
        report = yaml.safe_load((tmp_path / "out/trap/report.yaml").read_text())
        assert report["checks"][-1]["name"] == "energy"
        return report["digest"]

    whole = digest(1)
    assert digest(2, "--set", "time.steps=30", "--set", "checkpoint.every=30") != whole
    assert digest(3, "--restart", "latest") == whole
