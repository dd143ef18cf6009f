"""A program, and how it is started."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import yaml

from ..launch import Launcher, ask, execute, set_options
from ..outcome import LOG, Outcome, judge
from ..places import make_folder


class RunFailed(Exception):
    """A run or a comparison that a verdict needs has failed. The message says how."""


@dataclass(frozen=True)
class Build:
    program: Path
    launcher: Launcher
    ranks: int
    threads: int
    timeout: int
    on_other_ranks: bool  # than those that its configs were resolved for

    def command(self, *arguments: object) -> list[str]:
        return [*self.launcher.prefix(self.ranks, self.threads), str(self.program),
                *map(str, arguments)]

    def run_command(self, config: Path, folder: Path, settings: Mapping[str, object]) -> list[str]:
        # A fixed grid of ranks fits only one number of them, and no digest depends on it.
        if self.on_other_ranks and "ranks" in yaml.safe_load(config.read_bytes())["domain"]:
            settings = {**settings, "domain.ranks": None}
        return self.command(config, *set_options({**settings, "output.dir": str(folder)}))

    def resolve(self, config: Path, ranks: int, settings: Mapping[str, object] = {}) -> str:
        """The config with every default, as it is for a run on so many ranks."""
        return ask(self.program, "check", str(config), f"--ranks={ranks}", *set_options(settings))

    def same_problem(self, config: Path, ranks: int, folder: Path) -> Path:
        """Writes a config in which this build, on its own ranks, solves the problem that `config`
        gives on `ranks` ranks."""
        resolved = folder / "reference.yaml"
        resolved.write_text(self.resolve(config, ranks), encoding="utf-8")
        return resolved

    def run(self, config: Path, folder: Path, settings: Mapping[str, object] = {},
            restart: Path | None = None) -> Outcome:
        make_folder(folder)
        command = self.run_command(config, folder, settings)
        if restart:
            command += ["--restart", str(restart)]
        status = execute(command, folder / LOG, self.timeout)
        return judge(folder, status, self.ranks, self.threads)
