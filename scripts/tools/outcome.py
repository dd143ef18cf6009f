"""Judges a run by its exit status, its report and its log."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from .launch import TIMED_OUT

LOG = "log.txt"
Report = dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    folder: Path
    status: int
    report: Report  # empty unless the run got to its end, on the ranks and threads asked for
    fault: str  # empty for a good run


def read_report(folder: Path) -> Report:
    try:
        report = yaml.safe_load((folder / "report.yaml").read_bytes())
    except (OSError, yaml.YAMLError):
        return {}
    return report if isinstance(report, dict) and "config" in report else {}


def complaint(log: Path) -> str:
    """The program's error message, or else the first words in the log, if it never started."""
    first = ""
    if log.exists():
        with log.open(encoding="utf-8", errors="replace") as lines:
            for line in lines:
                if line.startswith("godwit: error"):
                    return line.removeprefix("godwit: ").removeprefix("error: ").strip()
                first = first or line.strip("- \n")
    return "" if first.startswith("Godwit ") else first[:200]


def shortfall(report: Report, ranks: int, threads: int) -> str:
    """How a run fell short of what was asked for."""
    device = report["build"]["device"]
    used = re.search(r"(\d+) threads? a rank", device)
    if report["ranks"] != ranks:
        return f"asked for {ranks} ranks, but the launcher gave {report['ranks']}"
    if (int(used[1]) if used else 1) != threads:
        return f"asked for {threads} threads, but ran on {device}"
    return "" if report["finished"] else f"stopped early, at step {report['step']}"


def judge(folder: Path, status: int, ranks: int, threads: int) -> Outcome:
    if status == TIMED_OUT:
        return Outcome(folder, status, {}, "timed out")
    report = read_report(folder)
    if report and (fault := shortfall(report, ranks, threads)):
        return Outcome(folder, status, {}, fault)
    failed = [check["name"] for check in report.get("checks", []) if check["verdict"] == "FAILED"]
    if failed:
        return Outcome(folder, status, report, f"failed the check {', '.join(failed)}")
    if status != 0 or not report:
        fault = f"exit status {status}" if status else "no report"
        return Outcome(folder, status, {}, f"{fault}: {complaint(folder / LOG)}".rstrip(": "))
    return Outcome(folder, status, report, "")
