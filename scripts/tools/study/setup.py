"""How a point is run, as against what it computes: its build, launcher, environment and nodes."""

import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from ..cli import InputError, excerpt
from ..launch import Launcher
from ..places import find_program

SETUP_KEYS = ("build", "launcher", "environment", "nodes")


@dataclass(frozen=True)
class Setup:
    program: Path
    launcher: Launcher
    environment: list[str] = field(default_factory=list)  # each is NAME=value
    nodes: int | None = None


def find_build(text: str, folder: Path) -> Path:
    """A program or its folder, relative to the study file's folder; or a name on the PATH."""
    path = folder / os.path.expanduser(text)
    if path.is_dir():
        path /= "godwit"
    return find_program(str(path) if path.exists() or "/" in text else text)


def parse_environment(text: str) -> list[str]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise InputError(f"{str(error).lower()} in {excerpt(text)}") from None
    for word in words:
        if not re.match(r"[A-Za-z_][A-Za-z0-9_]*=", word):
            raise InputError(f"expected NAME=value, but found {excerpt(word)}")
        if word.startswith("OMP_NUM_THREADS="):
            raise InputError("the study sets OMP_NUM_THREADS; use the key threads")
    return words
