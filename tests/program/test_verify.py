import os
import re
import shutil
import subprocess

import pytest
from conftest import ROOT
from scripting import QUICK_MPI, script, tool

GODWIT, MPIEXEC = os.environ["GODWIT"], os.environ["MPIEXEC"]

# The particle passes x = 8 in step 3.
CONFIG = """model: drift
domain: {cells: [8, 2, 2]}
time: {steps: 5}
particles: {list: [{position: [5.5, 1, 1], velocity: [1, 0, 0]}]}
"""


@pytest.fixture
def digest(godwit):
    (godwit.folder / "bare.yaml").write_text(CONFIG)
    digest = godwit.run(godwit.folder / "bare.yaml", ranks=1)["digest"]
    (godwit.folder / "a & b.yaml").write_text(f'{CONFIG}expect: {{digest: "{digest}"}}\n')
    return digest


def test_an_installed_copy_runs_the_shipped_configs(tmp_path, digest):
    share = tmp_path / "pré fix/share/godwit"
    shutil.copytree(ROOT / "scripts", share / "scripts", ignore=shutil.ignore_patterns("__py*"))
    (share / "configs/large").mkdir(parents=True)
    (share / "configs/large/huge.yaml").touch()
    shutil.copy(tmp_path / "a & b.yaml", share / "configs")
    bin = tmp_path / "pré fix/bin"
    bin.mkdir()
    (bin / "godwit").symlink_to(GODWIT)
    (bin / "godwit-verify").symlink_to("../share/godwit/scripts/verify")

    def verify(*arguments, **options):
        return tool("godwit-verify", "--launcher", MPIEXEC, *arguments, scripts=bin, cwd=tmp_path,
                    env={"PYTHONDONTWRITEBYTECODE": ""}, **options)
    assert re.search(f"a & b.yaml +PASSED +{digest} +{digest}.*\n\n1 of 1 passed", verify())
    assert "UNCHECKED" in verify("bare.yaml", status=1)
    assert "no report" in verify("--launcher", "true", status=1)
    assert "absent.yaml is not a file" in verify("absent.yaml", status=2)
    assert not list(share.rglob("__pycache__"))


def test_a_wrong_build_is_traced_to_its_first_step_and_record(tmp_path, digest):
    port = script(tmp_path / "port", f'exec "{GODWIT}" "$1" --set domain.boundary=reflect '
                                     f'--set expect.digest=\\"{digest}\\" "${{@:2}}"')
    arguments = ("a & b.yaml", "-n", 1, "--launcher", MPIEXEC, "--godwit", port)
    printed = tool("verify", *arguments, "--reference", GODWIT, cwd=tmp_path, status=1)
    assert "The first step that differs is 3," in printed
    assert re.search(r"velocity +2\.000e\+00 .* at id 0", printed)

    printed = tool("verify", *arguments, cwd=tmp_path, status=1)
    commands = [line for line in printed.splitlines() if line.startswith("    ")][1:]
    by_hand = subprocess.run(["bash", "-c", "\n".join(commands)], capture_output=True, text=True,
                             env={**os.environ, **QUICK_MPI, "TRUSTED": GODWIT}, timeout=300)
    before, _, after = by_hand.stdout.partition("step_000003.h5\n")
    assert "DIFFERS" not in before and "DIFFERS" in after and "step_000004.h5" not in after


def test_a_whole_program_within_a_tolerance(tmp_path, digest):
    def build(name, speed):
        """One whose particle has another speed, and that expects the right digest all the same."""
        particle = f"particles.list=[{{position: [5.5, 1, 1], velocity: [{speed}, 0, 0]}}]"
        return script(tmp_path / name, f'''case $1 in check | compare) exec "{GODWIT}" "$@" ;; esac
case $* in *expect=null*) ;; *) expect=(--set 'expect.digest="{digest}"') ;; esac
exec "{GODWIT}" "$@" --set '{particle}' "${{expect[@]}}"''')

    def verify(port, *arguments, status=1):
        return tool("verify", "a & b.yaml", "-n", 1, "--launcher", MPIEXEC, "--godwit", port,
                    "--tolerance", *arguments, cwd=tmp_path, status=status)

    near, wrong = build("near", 1 + 1e-14), build("wrong", 1.000001)
    assert re.search(r"PASSED .* within \d\.\de-14", verify(near, 1e-9, "--reference", GODWIT,
                                                            status=0))
    assert "same digest" in verify(GODWIT, 1e-9, status=0)
    assert re.search("velocity .* at id 0 +DIFFERS", verify(wrong, 1e-9, "--reference", GODWIT))
    assert "cannot be its own reference" in verify(wrong, 1e-9, "--reference", wrong)
    assert "not to be trusted" in verify(wrong, 1e-9, "--reference", build("twin", 1.000001))
    for bad in ("nan", "1", "tight"):
        assert "expected a number from 0" in verify(near, bad, status=2)


def test_a_reference_on_other_ranks_solves_the_same_problem(tmp_path):
    (tmp_path / "weak.yaml").write_text(
        "model: drift\ndomain: {cells_per_rank: [4, 4, 4], ranks: [2, 1, 1]}\ntime: {steps: 2}\n"
        'particles: {per_rank: 10}\nexpect: {digest: "0123456789abcdef"}\n')
    printed = tool("verify", "weak.yaml", "-n", 2, "--launcher", MPIEXEC, "--godwit", GODWIT,
                   "--reference", GODWIT, "--reference-ranks", 1, cwd=tmp_path, status=1)
    assert "The reference gives the same digest" in printed


@pytest.mark.parametrize("rate", ["=1.5e+08", "=1.5E+08", " =   0.15D+09", "=.15e9", "=150000000."])
def test_a_ports_rate_may_be_printed_by_any_language(tmp_path, digest, rate):
    port = script(tmp_path / "port", f'cp "$1" "$2"; echo "particle_steps_per_s{rate}"')
    printed = tool("verify", "bare.yaml", "-n", 1, "--launcher", MPIEXEC, "--godwit", GODWIT,
                   "--port", port, cwd=tmp_path, status=1)
    assert re.search(r"bare.yaml +UNCHECKED .* 1\.5e\+08 ", printed)
