import fcntl
import subprocess

import pytest
from conftest import CONFIGS, SANITIZED

DRIFT = CONFIGS / "drift.yaml"


@pytest.mark.parametrize("arguments, part", [
    ([], "no config was given"),
    (["missing.yaml"], "missing.yaml: cannot read the config: No such file"),
    (["."], "Is a directory"),
    (["/dev/zero"], "a config may have at most"),
    ([DRIFT, "--sett", "a=1"], "--sett"),
    ([DRIFT, "--set", "time.step=3"], "did you mean 'steps'?"),
    ([DRIFT, "--set", "domain.cells=[2,1,1]"], "more ranks (3) than cells (2)"),
    ([DRIFT, "--set", "particles.count=1e13"], "particles.count: "),
    ([CONFIGS / "vortex.yaml", "--set", "domain.cells=[1e4,1e4,1e4]", "--set", "time.dt=null"],
     "domain.cells: "),
    ([CONFIGS / "vortex.yaml", "--set", "time.dt=1"], "the largest allowed is"),
    ([DRIFT, "--set", "output.dir=/dev/null/out"], "output.dir: cannot write /dev/null/out"),
    ([DRIFT, "--set", "output.dir=~/out"], "only a shell expands ~"),
    ([DRIFT, "--set", "time.wall_limit=1:30"], "hours:minutes:seconds"),
    ([DRIFT, "--set", "output.particle_records=[velocty]"], "did you mean 'velocity'?"),
    (["chek", DRIFT], "did you mean 'check'?"),
    (["--set", "seed=2", "check", DRIFT], "a subcommand must come first"),
    (["check", DRIFT, "--ranks", "0"], "--ranks: expected a whole number"),
    (["bench", "halo", "--cells", "1"], "more ranks than cells"),
])
def test_bad_input_gets_one_message_and_leaves_nothing(godwit, arguments, part):
    assert part in godwit.error(*arguments, ranks=3)
    assert list(godwit.folder.iterdir()) == []


def test_a_fault_in_a_file_is_named_by_line(godwit):
    (godwit.folder / "typo.yaml").write_text("model: drift\ndomain:\n  cels: [4, 4, 4]\n")
    assert "typo.yaml:3: domain.cels: unknown key; did you mean 'cells'?" in godwit.error(
        "typo.yaml")


def test_a_folder_that_another_run_holds_is_left_alone(godwit):
    settings = {"particles.count": 10, "output.dir": "out"}
    godwit(DRIFT, settings=settings)
    with open(godwit.folder / "out" / ".lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another run is writing" in godwit.error(DRIFT, settings=settings)
    assert godwit.report()["verdict"] == "PASSED"


def test_a_failure_on_one_rank_ends_the_job_with_rank_step_and_particle(godwit):
    particles = "[{position: [1, 1, 1]}, {position: [1, 1, 60], velocity: [0, 1e300, 0]}]"
    message = godwit.error(DRIFT, settings={"particles.list": particles}, status=1)
    assert "on rank 1: step 1: particle 1 is at" in message


def laughs(levels):
    return "a0: &a0 [0, 0]\n" + "".join(f"a{k + 1}: &a{k + 1} [{f'*a{k}, ' * 9}*a{k}]\n"
                                        for k in range(levels))


@pytest.mark.skipif(SANITIZED, reason="the sanitizer's own memory is past the cap")
@pytest.mark.parametrize("text, part", [
    ("# " + "x" * 5_000_000, "at most 4194304 bytes"),
    ("a: " + "[" * 4_000_000, "more than 500000 values"),
    ("a: " + "[" * 490_000, "nested more than 32 deep"),
    ("a: " + "{a: " * 490_000, "nested more than 32 deep"),
    ("- " * 2_000_000, "nested more than 32 deep"),
    ("a: [" + "0," * 2_000_000 + "]", "more than 500000 values"),
    (laughs(25), "more than 500000 values"),
    ("".join(f"k{k}: 0\n" for k in range(200_000)), "unknown key"),
    ("model: " + "x" * 4_000_000, "unknown name"),
    (",", "not valid YAML"),
], ids=lambda value: value[:12])
def test_input_past_a_limit_is_refused_within_a_cap_on_memory_and_time(godwit, text, part):
    (godwit.folder / "big.yaml").write_text(text)
    launcher, *rest = godwit.command("check", "big.yaml", ranks=1)
    caps = ["prlimit", "--data=500000000", "--cpu=10"]
    done = subprocess.run([launcher, *rest[:2], *caps, *rest[2:]],
                          cwd=godwit.folder, stdin=subprocess.DEVNULL, capture_output=True,
                          text=True, timeout=120)
    assert done.returncode == 2 and part in done.stderr, done.stderr[:1000]
