"""The numbers that a check may report about itself, as a last line of JSON."""

import json
import math
import re
from statistics import fmean

from culprit_mcp.request import Request
from culprit_mcp.results import Gain
from culprit_mcp.search.evidence import Evidence

# Less is better for each. The words are those with which people ask for less of it.
METRICS = {
    "latency_ms": re.compile(r"(?i)\b(?:fast|quick|speed|latenc|perf|slow)"),
    "tokens": re.compile(r"(?i)\b(?:token|short|concise|brief|terse)"),
    "cost": re.compile(r"(?i)\b(?:cost|cheap|spend|price|expens)"),
}
REPORTED_FIELDS = (*METRICS, "latency")  # That one is in seconds.
_LATENCY_OF_A_HICCUP = 100  # Milliseconds.
_PARTS_OF_TOKENS = ("in", "out", "input", "output", "prompt", "completion")


def last_line_report(output: str) -> dict[str, object]:
    try:
        report = json.loads(output.strip().rpartition("\n")[2].removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return {}
    return report if isinstance(report, dict) else {}


def metrics_in(report: dict[str, object]) -> dict[str, float]:
    numbers = {name: _amount(report.get(name)) for name in METRICS}
    if numbers["latency_ms"] is None and (seconds := _amount(report.get("latency"))) is not None:
        numbers["latency_ms"] = seconds * 1000
    if isinstance(tokens := report.get("tokens"), dict):
        numbers["tokens"] = _all_tokens(tokens)
    return {name: value for name, value in numbers.items() if value is not None}


def _amount(value: object) -> float | None:
    return value if isinstance(value, int | float) and 0 <= value < math.inf else None


def _all_tokens(counts: dict[str, object]) -> float | None:
    amounts = {name.lower().removesuffix("tokens").rstrip("_"): _amount(count) for name, count in counts.items()}
    if amounts.get("total") is not None:
        return amounts["total"]
    parts = [amount for name in _PARTS_OF_TOKENS if (amount := amounts.get(name)) is not None]
    return sum(parts) if parts else None


def mean_of(evidence: Evidence, tree: str, tasks: list[str], metric: str) -> float | None:
    """Each task weighs the same, however often it was run."""
    values = ([run.metrics[metric] for run in evidence.of(tree, task) if metric in run.metrics] for task in tasks)
    means = [fmean(own) for own in values if own]
    return fmean(means) if means else None


def means(evidence: Evidence, tree: str, tasks: list[str]) -> dict[str, float]:
    return {name: mean for name in METRICS if (mean := mean_of(evidence, tree, tasks, name)) is not None}


def intended_gain(
    purpose: str | None, before: dict[str, float], after: dict[str, float], request: Request
) -> Gain | None:
    """The metric that was asked for, or that the change's own words name, or that it clearly improved."""
    candidates: list[str]
    if request.metric:
        candidates = [request.metric]
    else:
        named = [name for name in after if purpose and METRICS[name].search(purpose)]
        improved = [name for name in after if _has_clearly_improved(name, before, after, request.tolerance)]
        candidates = [*(name for name in named if name in improved), *named, *improved]
    for name in candidates:
        if name in after:
            return Gain(metric=name, before=before.get(name), after=after[name])
    return None


def _has_clearly_improved(name: str, before: dict[str, float], after: dict[str, float], tolerance: float) -> bool:
    if name not in before:
        return False
    if name == "latency_ms":  # It is too noisy to be taken for the aim of a change that does not say so.
        return after[name] < min(before[name] / 2, before[name] - _LATENCY_OF_A_HICCUP)
    return after[name] < before[name] * (1 - tolerance)
