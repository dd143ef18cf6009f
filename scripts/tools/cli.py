"""What the tools' command lines share: errors, exit statuses, numbers and tables."""

import argparse
import difflib
import importlib
import io
import signal
import sys
from collections.abc import Iterable
from decimal import Decimal, InvalidOperation

# A module, and its names for Debian and for pip.
PACKAGES = {
    "yaml": ("python3-yaml", "PyYAML"),
    "numpy": ("python3-numpy", "numpy"),
    "matplotlib": ("python3-matplotlib", "matplotlib"),
    "h5py": ("python3-h5py", "h5py"),
    "PIL": ("python3-pil", "Pillow"),
}


class InputError(Exception):
    """A mistake that the user can mend. The exit status is 2."""


def excerpt(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 80 else text[:77] + "..."


def suggest(word: str, choices: Iterable[str]) -> str:
    names = list(choices)
    close = difflib.get_close_matches(word[:80], names, n=1)
    return f"did you mean {close[0]}?" if close else f"the choices are {', '.join(names)}"


def whole_number(text: object, least: int = 1, most: int = 100_000_000) -> int:
    """Reads a number as a config does: 4e6 is allowed, and 010 is ten."""
    try:
        if isinstance(text, str) and least <= (number := Decimal(text)) <= most:
            if number == int(number):
                return int(number)
    except InvalidOperation:
        pass
    raise argparse.ArgumentTypeError(
        f"expected a whole number from {least} to {most}, but found {excerpt(text)}")


def print_table(rows: list[list[str]]) -> None:
    """The first column is set to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    for first, *others in rows:
        print(first.ljust(widths[0]), *map(str.rjust, others, widths[1:]), sep="  ")


def start(tool: str) -> int:
    """Runs a tool's main, and returns the exit status."""
    def explain(message: object, status: int) -> int:
        print(f"{tool}: error: {message}", file=sys.stderr)
        return status

    if isinstance(sys.stdout, io.TextIOWrapper):  # A file's name need not be in the locale's code.
        sys.stdout.reconfigure(errors="backslashreplace")
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(stop, signal.default_int_handler)
    try:
        return int(importlib.import_module(f"tools.{tool}.main").main())
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        if module not in PACKAGES:
            raise
        debian, pip = PACKAGES[module]
        return explain(f"{sys.executable} lacks the package {pip}: install {debian} with apt, "
                       f"or {pip} with pip", 2)
    except InputError as error:
        return explain(error, 2)
    except OSError as error:
        return explain(error, 1)
    except KeyboardInterrupt:
        return explain("interrupted", 130)
