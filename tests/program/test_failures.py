import fcntl
import shlex
import subprocess

import pytest
from conftest import CONFIGS, ON_GPU, RANK, SANITIZED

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
    ([DRIFT, "--set", "time.wall_limit=1:2:3:4"], "minutes:seconds"),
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
    with open(godwit.folder / "out" / ".lock", "a") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        assert "another run is writing" in godwit.error(DRIFT, settings=settings)
    assert godwit.report()["verdict"] == "PASSED"


TINY = {"particles.count": 10, "time.steps": 2, "output.dir": "out", "output.snapshot_every": 1}


@pytest.mark.parametrize("link", ["out", "out/checkpoints", "out/snapshots"])
def test_a_dangling_link_is_refused_before_anything_is_moved(godwit, link):
    if link != "out":
        godwit(DRIFT, settings={**TINY, "output.snapshot_every": 0})
    (godwit.folder / link).symlink_to("nowhere")
    assert f"{link} is a dangling link to nowhere" in godwit.error(DRIFT, settings=TINY)
    assert list(godwit.folder.rglob("previous-*")) == []


@pytest.mark.parametrize("private", ["out", "out/checkpoints", "out/snapshots"])
def test_a_folder_that_ranks_do_not_share_is_refused_before_anything_is_moved(godwit, private):
    # Each rank works in a folder of its own, where all but one of the places lead to the same.
    for rank in "01":
        for place in ("out", "out/checkpoints", "out/snapshots"):
            (godwit.folder / "common" / place).mkdir(parents=True, exist_ok=True)
            (godwit.folder / rank / "private").mkdir(parents=True, exist_ok=True)
        target = "private" if private == "out" else "../common/out"
        (godwit.folder / rank / "out").symlink_to(target)
    if private != "out":
        (godwit.folder / "common" / private).rmdir()
        (godwit.folder / "common" / private).symlink_to("/proc/self/cwd/private")
    earlier = godwit.folder / "0/out/report.yaml"
    earlier.write_text("an earlier run's")
    message = godwit.error(DRIFT, settings=TINY,
                           wrapper=["sh", "-c", f'cd {RANK} && exec "$@"', "sh"])
    assert f" {private} must be shared by all nodes, but rank 1 " in message
    assert earlier.read_text() == "an earlier run's"
    assert list(godwit.folder.rglob(".partial*")) == []


def test_snapshots_and_checkpoints_may_not_be_one_folder(godwit):
    for folder in ("scratch", "out"):
        (godwit.folder / folder).mkdir()
    for link in ("snapshots", "checkpoints"):
        (godwit.folder / "out" / link).symlink_to("../scratch")
    assert "are the same folder" in godwit.error(DRIFT, settings=TINY)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.skipif(ON_GPU, reason="a cgroup does not limit a device's memory")
@pytest.mark.parametrize("limits, refusing", [
    ({"job": 40e6}, "job"),
    ({"job/task_0": 40e6, "job/task_1": 40e6, "job": 80e6}, None),
    ({"job/task_0": 20e6, "job/task_1": 20e6}, "job/task_0"),
    ({".": 40e6, "job": 80e6}, ""),
], ids=["job", "enough", "task", "container"])
def test_the_memory_limit_of_a_cgroup_counts(godwit, version, limits, refusing):
    """Each rank needs about 30 MB, and is shown a hierarchy of plain files through its /proc."""
    name, unlimited, controllers, kind = {
        1: ("memory.limit_in_bytes", 2**63 - 4096, "4:cpu,memory", "cgroup none rw,cpu,memory"),
        2: ("memory.max", "max", "0:", "cgroup2 none rw")}[version]
    top = godwit.folder / "groups"
    for group in (".", "job", "job/task_0", "job/task_1"):
        (top / group).mkdir()
        (top / group / name).write_text(f"{int(limits[group]) if group in limits else unlimited}\n")
    for rank in "01":
        (godwit.folder / f"cgroup{rank}").write_text(
            f"7:pids:/elsewhere\n{controllers}:/slurm/job/task_{rank}\n")
    (godwit.folder / "mountinfo").write_text(f"40 36 0:36 /slurm {top} rw shared:9 - {kind}\n")
    show = "mount --bind mountinfo /proc/$$/mountinfo"
    wrapper = ["sh", "-c", f'{show}; mount --bind cgroup{RANK} /proc/$$/cgroup; exec "$@"', "sh"]

    def run(*arguments):
        return godwit.with_mounts(show, shlex.join(godwit.command(
            *arguments, DRIFT, wrapper=wrapper,
            settings={"particles.count": 900_000, "time.steps": 0})))

    done = run()
    assert done.returncode == (0 if refusing is None else 2), done.stderr
    if refusing is not None:
        assert f"in the cgroup {top / refusing} of rank 0" in done.stderr
    assert ("more than this job's cgroup limit of 40 MB" in run("check").stdout) == (
        refusing is not None)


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
