"""Runs a study for a benchmark, and words its figures."""

import json
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import pandas as pd
import yaml

from everlearn.metrics.summaries import t_interval


def run_in(folder: str, study: dict[str, Any]) -> tuple[dict[str, Any], pd.DataFrame]:
    """Each agent's results, and the episodes of the lifetimes."""

    def everlearn(*arguments: str) -> bytes:
        command = [sys.executable, "-m", "everlearn", *arguments, "--store", "store"]
        return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout

    Path(folder, "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    agents = json.loads(everlearn("run", "study.yaml", "--json"))["agents"]
    everlearn("export", study["name"], "episodes", "--out", "episodes.csv")
    return agents, pd.read_csv(Path(folder, "episodes.csv")).query("role == 'learn'")


def margin(values: list[float]) -> float:
    """Half the width of the 95% interval."""
    interval = t_interval(0, stdev(values), len(values))
    return interval[1] if interval else 0.0


def cell(values: Iterable[float]) -> str:
    listed = list(values)
    return f"{fmean(listed):z.2f} ± {margin(listed):.2f}"
