"""The three gates that a repair must pass: quality, gain kept, and no new failures."""

from culprit_mcp.results import Gain, Gate
from culprit_mcp.search.evidence import Tally
from culprit_mcp.search.statistics import fisher, wilson
from culprit_mcp.search.tuning import ALPHA
from culprit_mcp.text import inline_code, listed


def quality(now: Tally, good: Tally) -> Gate:
    """Overlapping intervals alone would accept 54/60 against 60/60, so a significant shortfall fails too."""
    interval = wilson(now)
    good_interval = wilson(good)
    p_value = fisher(good, now)
    if not now.passes or interval[1] < good_interval[0]:
        verdict = "does not reach"
    elif p_value < ALPHA:
        verdict = "is still significantly worse than"
    else:
        verdict = "reaches"
    return Gate(
        name="quality",
        passed=verdict == "reaches",
        detail=f"{_with_interval(now)} {verdict} the good baseline's {_with_interval(good)} (p = {p_value:.3g})",
        numbers={"now": now, "good": good, "interval": interval, "good_interval": good_interval, "p_value": p_value},
    )


def gain_kept(gain: Gain | None, now: float | None, tolerance: float) -> Gate:
    if not gain:
        return Gate(name="gain_kept", passed=True, detail="the change named no metric that the check reports")
    limit = gain.after * (1 + tolerance)
    shown = "no longer reported" if now is None else f"{now:.4g}"
    return Gate(
        name="gain_kept",
        passed=now is not None and now <= limit,
        detail=f"{gain.metric} is {shown}, against {gain.after:.4g} with the change (limit {limit:.4g})",
        numbers={"metric": gain.metric, "now": now, "bad": gain.after, "good": gain.before, "limit": limit},
    )


def no_new_failures(failing: list[str], heldout: list[str]) -> Gate:
    groups = []
    if ordinary := [name for name in failing if name not in heldout]:
        groups.append(listed(ordinary))
    if held := [name for name in failing if name in heldout]:
        groups.append(f"held-out tasks {listed(held)}")
    detail = f"passed at the good end, and failing now: {'; '.join(groups)}" if failing else "nothing newly fails"
    return Gate(name="no_new_failures", passed=not failing, detail=detail, numbers={"failing": failing})


def wider_check_fails(command: str, tests: list[str]) -> Gate:
    """A failure of the whole command has no name."""
    names = [test or "the command" for test in tests]
    detail = f"newly failing in {inline_code(command)}: {listed(names)}"
    return Gate(name="no_new_failures", passed=False, detail=detail, numbers={"failing": names})


def refused(gate: Gate, detail: str) -> Gate:
    return gate.model_copy(update={"passed": False, "detail": detail})


def _with_interval(tally: Tally) -> str:
    passes, runs = tally
    low, high = wilson(tally)
    return f"{passes}/{runs} [{low:.2f}, {high:.2f}]"
