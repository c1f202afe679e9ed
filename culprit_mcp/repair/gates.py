"""The three gates that a repair must pass."""

from culprit_mcp.results import Gain, Gate
from culprit_mcp.search.statistics import ALPHA, Rate, fisher, wilson
from culprit_mcp.text import listed


def quality(now: Rate, good: Rate) -> Gate:
    """Overlapping intervals alone would accept 54/60 against 60/60, so a significant shortfall fails too."""
    (low, high), baseline, p_value = wilson(now), wilson(good), fisher(good, now)
    reaches = now[0] > 0 and high >= baseline[0]
    verdict = "does not reach" if not reaches else "is still significantly worse than" if p_value < ALPHA else "reaches"
    return Gate(
        name="quality",
        passed=reaches and p_value >= ALPHA,
        detail=f"{now[0]}/{now[1]} [{low:.2f}, {high:.2f}] {verdict} the good baseline's "
        f"{good[0]}/{good[1]} [{baseline[0]:.2f}, {baseline[1]:.2f}] (p = {p_value:.3g})",
        numbers={"now": now, "good": good, "interval": (low, high), "good_interval": baseline, "p_value": p_value},
    )


def luck_ruled_out(gate: Gate, now: Rate, good: Rate, bad: Rate) -> Gate:
    """A command has too few runs for the intervals to say much. It must also be clear of the broken rate."""
    if now[0] == now[1] or (good[0] < good[1] and fisher(now, bad) < ALPHA) or not gate.passed:
        return gate
    detail = f"{now[0]}/{now[1]} passed, which is not clearly better than {bad[0]}/{bad[1]} with the bug"
    return gate.model_copy(update={"passed": False, "detail": f"{detail} (it was {good[0]}/{good[1]} before)"})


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
    """`failing` always passed at the good end, and always fail now."""
    shown, hidden = [name for name in failing if name not in heldout], [name for name in failing if name in heldout]
    parts = [listed(shown)] * bool(shown) + [f"held-out tasks {listed(hidden)}"] * bool(hidden)
    detail = f"passed at the good end, and always failing now: {'; '.join(parts)}" if failing else "nothing newly fails"
    return Gate(name="no_new_failures", passed=not failing, detail=detail, numbers={"failing": failing})
