"""A program, and how it is started."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..launch import Launcher, execute, set_options
from ..outcome import LOG, Outcome, judge
from ..places import make_folder


@dataclass(frozen=True)
class Build:
    program: Path
    launcher: Launcher
    ranks: int
    threads: int
    timeout: int

    def command(self, *arguments: object) -> list[str]:
        return [*self.launcher.prefix(self.ranks, self.threads), str(self.program),
                *map(str, arguments)]

    def run_command(self, config: Path, folder: Path, settings: Mapping[str, object]) -> list[str]:
        return self.command(config, *set_options({**settings, "output.dir": str(folder)}))

    def run(self, config: Path, folder: Path, settings: Mapping[str, object] = {}) -> Outcome:
        make_folder(folder)
        status = execute(self.run_command(config, folder, settings), folder / LOG, self.timeout)
        return judge(folder, status, self.ranks, self.threads)
