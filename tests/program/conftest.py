import csv
import os
import subprocess
import uuid
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).resolve().parents[2]
CONFIGS = ROOT / "configs"
SANITIZED = os.environ.get("GODWIT_SANITIZED") == "1"
# Whether particles are in a device's memory, which the host's limits do not cover.
ON_GPU = any(name in subprocess.run([os.environ["GODWIT"], "--version"], capture_output=True,
                                    text=True).stdout for name in ("Cuda", "HIP", "SYCL"))
# For a device whose memory the host can read, such as SYCL's on a CPU.
TRANSPORT = {"exchange.gpu_aware": "on"} if "GODWIT_TEST_DIRECT" in os.environ else {}
# Without this, Open MPI waits for a second or two after a rank exits with an error.
os.environ["OMPI_MCA_odls_base_sigkill_timeout"] = "0"


# Small problems with unequal sides, an offset box and every boundary.
ODD_DOMAIN = {"domain.cells": [9, 7, 5], "domain.lower": [-0.3, 0.1, 10],
              "domain.upper": [0.6, 1.2, 10.7], "domain.boundary": "[periodic, reflect, absorb]",
              "particles.count": 5000, "time.steps": 25}
PROBLEMS = {
    "drift": ("drift.yaml", {**ODD_DOMAIN, "time.dt": 0.03}),
    "flow": ("vortex.yaml", {**ODD_DOMAIN, "flow.field": "abc", "time.dt": 0.05,
                             "particles.distribution": "gaussian",
                             "particles.sigma": [0.3, 0.2, 0.1]}),
    "prk": ("prk.yaml", {"domain.cells": [30, 30, 1], "particles.count": 5000, "time.steps": 25,
                         "prk.rho": 0.8}),
    "plasma": ("thermal-plasma.yaml", {
        "domain.cells": [9, 7, 5], "domain.lower": [-0.3, 0.1, 10],
        "domain.cell_size": [0.1, 0.15, 0.12], "time.steps": 25, "plasma.mode": [1, -2, 0],
        "plasma.magnetic_field": [0.3, 0, 1], "plasma.species.electrons.perturbation": 0.4,
        "plasma.species.ions": "{charge: 2, mass: 9, density: 0.3, drift: [0.2, 0.5, -0.8], "
                               "temperature: 0.5, per_cell: 5, quiet: true}"}),
    "md": ("melt.yaml", {"domain.cells": [7, 5, 4], "domain.lower": [-0.3, 0.1, 10],
                         "domain.boundary": "[periodic, reflect, periodic]", "time.steps": 25,
                         "time.dt": 0.008, "md.temperature": 4}),
}

# A rank's number in a shell that Open MPI's launcher or MPICH's has started.
RANK = "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"


def with_fault(fault):
    """The wrapper that injects one of the faults of support/faults.cpp."""
    return ["env", f"LD_PRELOAD={os.environ['GODWIT_FAULTS']}", f"GODWIT_FAULT={fault}"]


class Godwit:
    """Runs the program under mpirun, in a folder of the test's own."""

    def __init__(self, folder):
        self.folder = folder

    def command(self, *arguments, ranks=2, settings={}, wrapper=()):
        """`wrapper` is a command that starts each rank."""
        options = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
        return [os.environ["MPIEXEC"], "-n", str(ranks), *wrapper, os.environ["GODWIT"],
                *map(str, arguments), *options]

    def __call__(self, *arguments, status=0, env={}, **options):
        env = {**os.environ, **env}
        command = self.command(*arguments, **options)
        done = subprocess.run(command, cwd=self.folder, env=env, stdin=subprocess.DEVNULL,
                              timeout=300, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def run(self, config, *arguments, ranks=2, settings={}, out="out", **options):
        """Returns the report of a run of a shipped config, or of one given by its full path."""
        self(CONFIGS / config, *arguments, ranks=ranks,
             settings={**TRANSPORT, **settings, "output.dir": out}, **options)
        return self.report(out)

    def error(self, *arguments, status=2, **options):
        """Returns the message of a failure, which must have been printed just once."""
        done = self(*arguments, status=status, **options)
        lines = [line for line in done.stderr.splitlines() if line.startswith("godwit: error")]
        assert len(lines) == 1, done.stderr
        return lines[0]

    def start(self, *arguments, **options):
        """Starts a job, and does not wait for it. Its processes inherit `job.mark`."""
        name = uuid.uuid4().hex
        job = subprocess.Popen(self.command(*arguments, **options), cwd=self.folder, text=True,
                               env={**os.environ, "GODWIT_TEST_JOB": name},
                               stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                               stderr=subprocess.STDOUT, start_new_session=True)
        job.mark = f"GODWIT_TEST_JOB={name}".encode()
        return job

    def with_mounts(self, mounts, script):
        """Runs a shell script with mounts of its own, or skips the test where it may not."""
        def run(text):
            return subprocess.run(["unshare", "--map-root-user", "--mount", "sh", "-c", text],
                                  cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True,
                                  text=True, timeout=120,
                                  env={**os.environ, "OMPI_ALLOW_RUN_AS_ROOT": "1",
                                       "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"})

        if run(mounts).returncode != 0:
            pytest.skip("this system does not let a test make mounts of its own")
        return run(f"{mounts}; {script}")

    def steps(self, folder):
        return sorted(int(path.stem[5:]) for path in (self.folder / folder).glob("step_*.h5"))

    def report(self, out="out"):
        return yaml.safe_load((self.folder / out / "report.yaml").read_text())

    def diagnostics(self, out="out", name="diagnostics.csv"):
        with open(self.folder / out / name, newline="") as file:
            return list(csv.DictReader(file))


@pytest.fixture
def godwit(tmp_path):
    return Godwit(tmp_path)
