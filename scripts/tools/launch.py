"""Starts the program under a launcher, and ends a job that outstays its time."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .cli import InputError, excerpt

TIMED_OUT = 124  # as timeout(1) has it
LAUNCHER_HELP = ("what starts the ranks, such as 'srun --mpi=pmix -c {threads}'; "
                 "-n {ranks} is added unless it has {ranks}")


def set_options(settings: Mapping[str, object]) -> list[str]:
    """JSON is YAML in which any text stays text."""
    return [word for key, value in settings.items()
            for word in ("--set", f"{key}={json.dumps(value, ensure_ascii=False)}")]


@dataclass(frozen=True)
class Launcher:
    words: tuple[str, ...]

    @staticmethod
    def parse(text: str) -> "Launcher":
        try:
            words = shlex.split(text)
        except ValueError as error:
            raise InputError(f"launcher: {str(error).lower()} in {excerpt(text)}") from None
        if not words:
            raise InputError("launcher: is empty")
        return Launcher(tuple(words if "{ranks}" in text else [*words, "-n", "{ranks}"]))

    def require(self) -> "Launcher":
        if not shutil.which(self.words[0]):
            raise InputError(f"the launcher {excerpt(self.words[0])} was not found")
        return self

    @property
    def places_nodes(self) -> bool:
        return any("{nodes}" in word or "{ranks_per_node}" in word for word in self.words)

    def prefix(self, ranks: int, threads: int, nodes: int = 1,
               environment: Sequence[str] = ()) -> list[str]:
        """The words before the program's own. `environment` has words of the form NAME=value."""
        variables = [f"OMP_NUM_THREADS={threads}"]
        if (threads > 1 and Path(self.words[0]).name.startswith(("mpirun", "mpiexec"))
                and not re.search("bind|map-by|rankfile", " ".join(self.words[1:]))):
            # Open MPI would bind all of a rank's threads to one core.
            variables += ["OMPI_MCA_hwloc_base_binding_policy=none",
                          "PRTE_MCA_hwloc_default_binding_policy=none", "OMP_PROC_BIND=false"]
        words = list(self.words)
        for name, count in (("{ranks}", ranks), ("{threads}", threads), ("{nodes}", nodes),
                            ("{ranks_per_node}", ranks // nodes)):
            words = [word.replace(name, str(count)) for word in words]
        if environment:
            # mpirun passes few variables to other nodes, so each rank sets them too. The shell is
            # there because env would take a program with = in its path for another variable.
            words += ["env", *environment, "sh", "-c", 'exec "$@"', "sh"]
        return ["env", *variables, *environment, *words]


def missing_variables() -> dict[str, str]:
    """Those of common.sh's settings for Open MPI that the user has not made."""
    defaults = {"OMPI_MCA_rmaps_base_oversubscribe": "1",
                "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe"}
    if os.geteuid() == 0:
        defaults |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    return {name: value for name, value in defaults.items() if name not in os.environ}


def end(job: "subprocess.Popen[bytes]") -> None:
    """Lets the launcher end its ranks, then kills what is left of the job's own session."""
    try:
        os.killpg(job.pid, signal.SIGTERM)
        job.wait(5)
    except (subprocess.TimeoutExpired, ProcessLookupError):
        pass
    finally:
        # Open MPI gives each rank a process group of its own.
        for process in filter(str.isdigit, os.listdir("/proc")):
            with suppress(ProcessLookupError, PermissionError):
                if os.getsid(int(process)) == job.pid:
                    os.kill(int(process), signal.SIGKILL)
        job.wait()


def execute(command: Sequence[str], log: Path, timeout: float) -> int:
    """Returns the exit status, or TIMED_OUT."""
    with log.open("wb") as file:
        job = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file,
                               env=os.environ | missing_variables(), start_new_session=True)
    try:
        return job.wait(timeout)
    except subprocess.TimeoutExpired:
        return TIMED_OUT
    finally:
        if job.returncode is None:
            end(job)


def ask(program: Path, *arguments: str, environment: Sequence[str] = ()) -> str:
    """What a command that needs no launcher prints, such as `check`."""
    # Open MPI starts several times sooner with no daemon and no search for a network.
    alone = {"OMPI_MCA_ess_singleton_isolated": "1", "OMPI_MCA_pml": "ob1"}
    given = {name: value for name, _, value in (word.partition("=") for word in environment)}
    try:
        # Concurrent queries would share Open MPI's session folder, which each removes at exit.
        with tempfile.TemporaryDirectory() as folder:
            alone["OMPI_MCA_orte_tmpdir_base"] = folder
            done = subprocess.run([program, *arguments], env=alone | os.environ | given, input="",
                                  capture_output=True, encoding="utf-8", errors="replace",
                                  timeout=300)
    except subprocess.TimeoutExpired:
        raise InputError(f"{program} {arguments[0]} did not answer in 5 minutes") from None
    if done.returncode != 0:
        raise InputError(done.stderr.strip().removeprefix("godwit: error: ")
                         or f"{program} {arguments[0]} ended with status {done.returncode}")
    return done.stdout
