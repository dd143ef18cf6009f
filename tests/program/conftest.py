import csv
import os
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).resolve().parents[2]
CONFIGS = ROOT / "configs"


class Godwit:
    """Runs the program under mpirun, in a folder of the test's own."""

    def __init__(self, folder):
        self.folder = folder

    def command(self, *arguments, ranks=2, settings={}):
        options = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
        return [os.environ["MPIEXEC"], "-n", str(ranks), os.environ["GODWIT"],
                *map(str, arguments), *options]

    def __call__(self, *arguments, ranks=2, settings={}, status=0, env={}):
        # Without this, Open MPI waits for a second or two after a rank exits with an error.
        env = {**os.environ, "OMPI_MCA_odls_base_sigkill_timeout": "0", **env}
        done = subprocess.run(self.command(*arguments, ranks=ranks, settings=settings),
                              cwd=self.folder, env=env, stdin=subprocess.DEVNULL, timeout=300,
                              capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def run(self, config, *arguments, ranks=2, settings={}, out="out", **options):
        """Returns the report of a run of a shipped config, or of one given by its full path."""
        self(CONFIGS / config, *arguments, ranks=ranks, settings={**settings, "output.dir": out},
             **options)
        return self.report(out)

    def error(self, *arguments, status=2, **options):
        """Returns the message of a failure, which must have been printed just once."""
        done = self(*arguments, status=status, **options)
        lines = [line for line in done.stderr.splitlines() if line.startswith("godwit: error")]
        assert len(lines) == 1, done.stderr
        return lines[0]

    def report(self, out="out"):
        return yaml.safe_load((self.folder / out / "report.yaml").read_text())

    def diagnostics(self, out="out"):
        with open(self.folder / out / "diagnostics.csv", newline="") as file:
            return list(csv.DictReader(file))


@pytest.fixture
def godwit(tmp_path):
    return Godwit(tmp_path)
