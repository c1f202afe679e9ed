"""The numbers that a check may report about itself, as a last line of JSON."""

import json
import math
import re
from statistics import fmean

from culprit_mcp.results import Gain
from culprit_mcp.search.evidence import Evidence

# Less is better for each. The words are those with which people ask for less of it.
METRICS = {
    "latency_ms": re.compile(r"(?i)\b(?:fast|quick|speed|latenc|perf|slow)"),
    "tokens": re.compile(r"(?i)\b(?:token|short|concise|brief|terse)"),
    "cost": re.compile(r"(?i)\b(?:cost|cheap|spend|price|expens)"),
}


def last_line_report(output: str) -> dict[str, object]:
    try:
        report = json.loads(output.strip().rpartition("\n")[2].removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return {}
    return report if isinstance(report, dict) else {}


def metrics_in(report: dict[str, object]) -> dict[str, float]:
    numbers = {name: value for name in METRICS if isinstance(value := report.get(name), int | float)}
    return {name: value for name, value in numbers.items() if 0 <= value < math.inf}


def mean_of(evidence: Evidence, tree: str, tasks: list[str], metric: str) -> float | None:
    """Each task weighs the same, however often it was run."""
    values = ([run.metrics[metric] for run in evidence.of(tree, task) if metric in run.metrics] for task in tasks)
    means = [fmean(own) for own in values if own]
    return fmean(means) if means else None


def means(evidence: Evidence, tree: str, tasks: list[str]) -> dict[str, float]:
    return {name: mean for name in METRICS if (mean := mean_of(evidence, tree, tasks, name)) is not None}


def intended_gain(
    purpose: str, before: dict[str, float], after: dict[str, float], asked: str | None, tolerance: float
) -> Gain | None:
    """The metric that was asked for, or that the change's own words name, or that it clearly improved."""
    named = [name for name in after if METRICS[name].search(purpose)]
    # Latency is too noisy to be taken for the aim of a change that does not say so, unless it halved.
    factors = {name: 0.5 if name == "latency_ms" else 1 - tolerance for name in after}
    improved = [name for name in after if after[name] < before.get(name, 0) * factors[name]]
    ranked = [asked] if asked else sorted(named, key=lambda name: name not in improved) + improved
    return next(
        (Gain(metric=name, before=before.get(name), after=after[name]) for name in ranked if name in after), None
    )
