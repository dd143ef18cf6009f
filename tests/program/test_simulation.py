import subprocess
from collections import namedtuple

import pytest
from conftest import ROOT

Row = namedtuple("Row", "microseconds data everything mean")
LINK = 12500  # bytes in a microsecond
COPY = 11000


@pytest.fixture(scope="module")
def simulate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulation") / "with space"

    def run(options, *more, status=0):
        """Returns the table's rows by protocol, or the errors if it is to fail."""
        done = subprocess.run([ROOT / "scripts/simulate", "--build", folder, *options.split(),
                               *more], stdin=subprocess.DEVNULL, capture_output=True, text=True,
                              timeout=300)
        assert done.returncode == status, done.stdout + done.stderr
        if status != 0:
            return done.stderr
        rows = [line.split() for line in done.stdout.splitlines()[3:]]
        return {row[2]: Row(*map(float, row[3:])) for row in rows}
    return run


def test_every_protocol_delivers_on_64_ranks(simulate):
    rows = simulate("--ranks 64 --pattern neighbor")
    assert list(rows) == ["nbx", "pcx", "pex", "rma", "neighbor", "staged", "adjacent", "node"]
    assert (rows["nbx"].data, rows["nbx"].everything) == (26, 26 + 6)  # log2(64) for the barrier
    assert (rows["adjacent"].data, rows["adjacent"].everything) == (26, 26)
    # Each of a node's 32 ranks has one face on the other node, and they share a link.
    assert min(row.microseconds for row in rows.values()) > 32 * 256 * 64 / LINK


def test_every_protocol_delivers_with_noise_on_uneven_nodes(simulate):
    for pattern in ("neighbor", "dense"):
        rows = simulate(f"--ranks 23 --ranks-per-node 5 --pattern {pattern} --fan-out 3 "
                        "--noise 20 --rounds 5")
        assert len(rows) == 8


def test_a_message_within_a_node_costs_its_copies(simulate):
    rows = simulate("--ranks 2 --pattern dense --particle-bytes 4000")
    few = simulate("--ranks 2 --pattern dense --particle-bytes 8")
    copies = {protocol: round((rows[protocol].microseconds - few[protocol].microseconds)
                              / (4000 / COPY)) for protocol in rows}
    assert [copies[protocol] for protocol in ("nbx", "adjacent", "node", "staged")] == [1, 2, 2, 3]
    assert rows["node"].everything == 0  # Nothing went by MPI.


def test_a_barrier_makes_every_rank_wait_for_the_slowest(simulate):
    rows = simulate("--ranks 216 --ranks-per-node 1 --pattern neighbor --protocol nbx,adjacent "
                    "--noise 1000 --rounds 4")
    # The mean of the largest of n exponential times is 1 + 1/2 + ... + 1/n of their mean.
    slowest = 1000 * sum(1 / n for n in range(1, 217))
    assert rows["nbx"].microseconds == pytest.approx(slowest, rel=0.25)
    assert rows["nbx"].mean == pytest.approx(rows["nbx"].microseconds - 1000, rel=0.05)
    assert rows["adjacent"].mean < 0.9 * rows["nbx"].mean


def test_staged_is_the_fastest_for_many_short_messages(simulate):
    rows = simulate("--ranks 128 --pattern dense --particle-bytes 8")
    assert min(rows, key=lambda protocol: rows[protocol].microseconds) == "staged"
    assert rows["staged"].data == 1 + 7 + 7  # The stages have 2, 8 and 8 segments.


def test_a_barrier_that_does_not_synchronise_fails_the_check(simulate):
    assert "is missing" in simulate("--ranks 64 --pattern neighbor --protocol nbx --smpi-ibarrier",
                                    status=1)


def test_a_protocol_that_waits_for_ever_fails(simulate, tmp_path, monkeypatch):
    monkeypatch.setenv("CXXFLAGS", "-O0")
    (tmp_path / "stuck.cpp").write_text("""
        struct Stuck : godwit::StreamingExchange {
          Stuck(const godwit::Communicator& comm, const godwit::ExchangeOptions& options)
              : StreamingExchange(comm, options) {}
          void transmit(const Part&) override {}
          bool listen() override { return messages_.receive_any(); }
        };
        std::vector<godwit::Protocol> added_protocols() {
          return {{"stuck", godwit::Protocol::construct<Stuck>}};
        }""")
    assert "a round did not end" in simulate("--ranks 4 --protocol stuck --add",
                                             tmp_path / "stuck.cpp", "--build", tmp_path, status=1)


@pytest.mark.parametrize("option, value", [
    ("--ranks", "64,4097"), ("--ranks", "64,"), ("--protocol", "nxb"), ("--pattern", "ring"),
    ("--ranks-per-node", "0"), ("--noise", "-1"), ("--rounds", "1e3"), ("--add", "absent.cpp")])
def test_a_wrong_option_is_named(simulate, option, value):
    assert f"{option} takes" in simulate(option, value, status=2)
