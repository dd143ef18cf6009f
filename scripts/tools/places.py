"""Where things are, in a source tree and once installed, and new folders for results."""

import os
import shutil
from pathlib import Path

from .cli import InputError

# The source tree, or PREFIX/share/godwit.
ROOT = Path(__file__).resolve().parents[2]
DEFAULT_PROGRAM = (ROOT / "build/release/godwit" if (ROOT / "CMakeLists.txt").exists()
                   else ROOT.parent.parent / "bin/godwit")
PROGRAM_HELP = f"the program ({DEFAULT_PROGRAM})".replace("%", "%%")


def find_program(name: str | None) -> Path:
    """The program that an option names, as a path or on the PATH, or else the default."""
    if name is None and not DEFAULT_PROGRAM.exists():
        raise InputError(f"{DEFAULT_PROGRAM} is missing; build it, as scripts/run does in a source "
                         "tree, or name another with --godwit")
    path = Path(name or DEFAULT_PROGRAM)
    found = shutil.which(path.absolute()) or shutil.which(path)
    if not found:
        raise InputError(f"{name or path} is not a program that can be run")
    return Path(os.path.abspath(found))


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {path}: {error.strerror}") from None


def new_folder(parent: Path, stem: str) -> Path:
    """Makes the first of STEM-1, STEM-2... that does not exist, so nothing is written over."""
    make_folder(parent)
    number = 1
    while True:
        try:
            (parent / f"{stem}-{number}").mkdir()
            return parent / f"{stem}-{number}"
        except FileExistsError:
            number += 1
