"""Runs on several nodes. Each is a network namespace, so MPI's messages between them use TCP."""

import csv
import os
import re
import shlex
import subprocess

import pytest
from conftest import CONFIGS, PROBLEMS, Godwit
from namespaces import Unavailable, inside, private_machine

PROTOCOLS = ["nbx", "pcx", "pex", "rma", "neighbor", "staged", "adjacent", "node"]
LAUNCHER = subprocess.run([os.environ["MPIEXEC"], "--version"], capture_output=True, text=True)
OPEN_MPI = re.search(r"\((?:Open MPI|OpenRTE)\) (\d+)", LAUNCHER.stdout)
pytestmark = pytest.mark.skipif(not OPEN_MPI, reason="the nodes are started by Open MPI's launcher")

# One-sided windows over TCP come from the component pt2pt in Open MPI 4, and from rdma in 5.
WINDOWS = {"osc": "pt2pt" if OPEN_MPI and int(OPEN_MPI[1]) < 5 else "rdma"}
# Only windows within a node, which is what Debian 12 has by default.
NO_WINDOWS = {"osc": "sm"}

# Three nodes on a bridge. `on-node NODE COMMAND` is to them what ssh is to a cluster. The last
# node has an empty file system of its own over the folder $UNSHARED, if that is set.
CLUSTER = """
ip link add switch up type bridge
echo 127.0.0.1 localhost >/run/hosts
for n in 1 2 3; do
  touch /run/node$n
  unshare --net=/run/node$n true
  ip link add port$n up master switch type veth peer name eth0 netns /run/node$n
  nsenter --net=/run/node$n sh -ec \\
    "ip address add 192.0.2.$n/24 dev eth0; ip link set eth0 up; ip link set lo up"
  echo 192.0.2.$n node$n >>/run/hosts
done
mount --bind /run/hosts /etc/hosts
mkdir /run/tmp
cat >/run/on-node <<'END'
#!/bin/sh
exec nsenter --net="/run/$1" unshare --uts --ipc --mount sh -ec '
  hostname "$0"
  mount -t tmpfs tmpfs /dev/shm
  mount -t tmpfs tmpfs /run/tmp
  if [ "$0" = node3 ] && [ "$UNSHARED" ]; then mount -t tmpfs tmpfs "$UNSHARED"; fi
  exec sh -c "$*"' "$@"
END
chmod +x /run/on-node
"""
SETTINGS = {
    "TMPDIR": "/run/tmp", "OMPI_MCA_orte_tmpdir_base": "/run/tmp",
    "OMPI_MCA_pml": "ob1", "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_plm_rsh_agent": "/run/on-node", "PRTE_MCA_plm_ssh_agent": "/run/on-node",
    # Daemons that start together on one kernel may crash while they share its topology.
    "OMPI_MCA_rtc": "^hwloc", "PRTE_MCA_rtc": "^hwloc"}


class GodwitOnNodes(Godwit):
    """Takes as `ranks` a list, with the number of ranks on each node."""

    def __init__(self, folder, cluster):
        super().__init__(folder)
        self.cluster = cluster
        self.mca = NO_WINDOWS

    def launch(self, ranks, *words):
        hosts = ",".join(f"node{index + 1}:{count}" for index, count in enumerate(ranks))
        options = [word for name, value in self.mca.items() for word in ("--mca", name, value)]
        mpiexec = [os.environ["MPIEXEC"], "--host", hosts, "-n", str(sum(ranks)),
                   "--bind-to", "none", *options, *words]
        return [*inside(self.cluster, self.folder, **SETTINGS), "/run/on-node", "node1",
                shlex.join(["exec", "timeout", "--kill-after=5", "120", *mpiexec])]

    def command(self, *arguments, ranks, settings={}):
        _mpiexec, _flag, _ranks, *program = super().command(*arguments, settings=settings)
        return self.launch(ranks, *program)


@pytest.fixture(scope="module")
def cluster():
    try:
        with private_machine(CLUSTER) as machine:
            yield machine
    except Unavailable as reason:
        pytest.skip(f"network namespaces cannot be made here: {reason}")


@pytest.fixture
def nodes(tmp_path, cluster):
    return GodwitOnNodes(tmp_path, cluster)


@pytest.fixture(scope="module")
def digest_on_one_rank(tmp_path_factory):
    config, settings = PROBLEMS["flow"]
    return Godwit(tmp_path_factory.mktemp("one")).run(config, ranks=1, settings=settings)["digest"]


def test_the_ranks_are_on_nodes_with_networks_of_their_own(nodes):
    where = nodes.launch([2, 1, 3], "sh", "-c", "echo $(hostname) $(hostname -I)")
    printed = subprocess.run(where, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert sorted(printed.stdout.splitlines()) == [
        f"node{n} 192.0.2.{n}" for n in (1, 1, 2, 3, 3, 3)], printed.stderr


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_each_protocol_gives_the_digest_of_one_rank(nodes, digest_on_one_rank, protocol):
    """Only rma is given one-sided windows."""
    nodes.mca = WINDOWS if protocol == "rma" else NO_WINDOWS
    config, settings = PROBLEMS["flow"]
    report = nodes.run(config, ranks=[2, 1, 2], settings={
        **settings, "exchange.protocol": protocol, "exchange.fan_out": 2})
    assert (report["verdict"], report["digest"]) == ("PASSED", digest_on_one_rank)
    assert report["ranks"] == 5 and report["migrated_fraction"] > 0


def test_blocks_follow_a_clump_from_node_to_node(nodes, godwit):
    settings = {"particles.count": 20000, "time.steps": 150, "expect.digest": "null",
                "balance.urgent": 1.12}
    report = nodes.run("clump.yaml", ranks=[1, 2, 1], settings=settings)
    assert report["rebalances"] > 0 and report["imbalance"] < 2
    assert report["digest"] == godwit.run("clump.yaml", ranks=1, settings=settings)["digest"]


def test_a_checkpoint_restarts_on_other_nodes_and_compares_with_the_unbroken_run(nodes, godwit):
    config, settings = PROBLEMS["plasma"]
    settings = {**settings, "checkpoint.every": 5, "checkpoint.keep": 9}
    unbroken = godwit.run(config, ranks=1, settings=settings, out="unbroken")
    nodes.run(config, ranks=[1, 2, 1], settings={**settings, "time.steps": 10})
    (first,) = nodes.folder.glob("out/checkpoints/step_*10.h5")
    resumed = nodes.run(config, "--restart", first, ranks=[2, 1], settings=settings, out="resumed")
    assert resumed["digest"] == unbroken["digest"]
    assert nodes.steps("resumed/checkpoints") == [15, 20, 25]

    (last,) = nodes.folder.glob("resumed/checkpoints/step_*25.h5")
    expected = nodes.folder / "unbroken/checkpoints" / last.name
    assert "SAME" in nodes("compare", last, expected, ranks=[1, 2]).stdout
    assert "DIFFERENT" in nodes("compare", first, expected, ranks=[1, 2], status=1).stdout


def test_rma_without_windows_names_the_cure(nodes):
    config, settings = PROBLEMS["drift"]
    message = nodes.error(CONFIGS / config, ranks=[2, 1],
                          settings={**settings, "exchange.protocol": "rma"})
    assert "--mca osc pt2pt" in message


def test_bench_without_windows_times_the_other_protocols(nodes):
    done = nodes("bench", "exchange", "--repeats", 2, "--csv", "times.csv", ranks=[2, 1])
    assert "--mca osc pt2pt" in done.stdout + done.stderr
    with open(nodes.folder / "times.csv", newline="") as file:
        assert {row["protocol"] for row in csv.DictReader(file)} == set(PROTOCOLS) - {"rma"}


@pytest.mark.parametrize("link", [None, "checkpoints"], ids=["output", "checkpoints"])
def test_a_folder_that_one_node_does_not_see_is_refused_before_the_first_step(nodes, link):
    local = nodes.folder / "local"
    local.mkdir()
    if link:
        (nodes.folder / "out").mkdir()
        (nodes.folder / "out" / link).symlink_to(local)
    config, settings = PROBLEMS["drift"]
    # A run that tried the folder only at its checkpoint would never get that far.
    settings = {**settings, "time.steps": 10**9, "checkpoint.every": 10**9,
                "output.dir": "out" if link else "local"}
    assert "shared" in nodes.error(CONFIGS / config, ranks=[1, 1, 2], settings=settings,
                                   env={"UNSHARED": str(local)}).replace(str(nodes.folder), "")
