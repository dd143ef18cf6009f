import subprocess

from conftest import ROOT


def simulate(folder, *options, status=0):
    """Returns what follows the protocol's name in each row of the table, and the errors."""
    done = subprocess.run([ROOT / "scripts/simulate", "--build", folder / "with space", *options],
                          stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stdout + done.stderr
    rows = [line.split() for line in done.stdout.splitlines() if line.startswith("neighbor")]
    return {row[2]: row[3:] for row in rows}, done.stderr


def test_every_protocol_delivers_on_64_ranks(tmp_path):
    rows, _ = simulate(tmp_path, "--ranks", "64", "--pattern", "neighbor")
    assert list(rows) == ["nbx", "pcx", "pex", "rma", "neighbor", "staged"]
    microseconds, data, everything = map(float, rows["nbx"])
    assert (data, everything) == (26, 26 + 6)  # The barrier takes log2(64) steps.
    assert microseconds > 6 * 256 * 64 / 12500  # The faces' bytes pass one link of 12.5 GB/s.


def test_a_barrier_that_does_not_synchronise_fails_the_check(tmp_path):
    rows, errors = simulate(tmp_path, "--ranks", "64", "--pattern", "neighbor",
                            "--protocol", "nbx", "--smpi-ibarrier", status=1)
    assert rows == {"nbx": ["FAILED"]}
    assert "is missing" in errors


def test_a_wrong_option_is_named(tmp_path):
    for option, value in [("--ranks", "64,4097"), ("--protocol", "nxb"), ("--pattern", "ring")]:
        assert f"{option} takes" in simulate(tmp_path, option, value, status=2)[1]
