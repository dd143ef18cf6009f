"""Runs the tools in scripts/, and writes stand-ins for the programs that they start."""

import os
import subprocess

from conftest import ROOT

# Open MPI then neither searches for a network nor lingers after an error.
QUICK_MPI = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_odls_base_sigkill_timeout": "0"}


def tool(name, *arguments, cwd, status=0, env={}, scripts=ROOT / "scripts", python=()):
    """Returns all that it printed."""
    env = {**os.environ, **QUICK_MPI, **env}
    done = subprocess.run([*python, scripts / name, *map(str, arguments)], cwd=cwd, env=env,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, timeout=300)
    assert done.returncode == status and "Traceback" not in done.stdout, done.stdout
    return done.stdout


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/bash\n{body}\n")
    path.chmod(0o755)
    return path
