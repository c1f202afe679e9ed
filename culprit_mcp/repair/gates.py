"""The three gates that a repair must pass."""

from culprit_mcp.repair.recovery import Standing
from culprit_mcp.results import Gain, Gate
from culprit_mcp.search.statistics import ALPHA, Tally, fisher, wilson
from culprit_mcp.text import counted, inline_code, listed, one_line


def quality(now: Tally, good: Tally) -> Gate:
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


def tasks_recovered(totals: Gate, standings: list[Standing]) -> Gate:
    """One task that is still down vanishes in the totals, so each that had fallen must be seen to be back."""
    fallen = [own for own in standings if own.had_fallen]
    numbers = {
        own.task: {"now": own.now, "good": own.good, "bad": own.bad, "recovered": own.verdict == "fine"}
        for own in fallen
    }
    gate = totals.model_copy(update={"numbers": totals.numbers | {"fallen": numbers}})
    if down := [own for own in _refusing(standings) if own.had_fallen]:
        said = listed([f"{one_line(own.task, 30)} {_progress(own)}" for own in down], 4)
        return refused(gate, f"not seen to recover: {said}. In all, {totals.detail}")
    back = f"{counted(len(fallen), 'task')} had fallen, and none is seen to be down now"
    return gate.model_copy(update={"detail": f"{back}. In all, {totals.detail}"})


def _refusing(standings: list[Standing]) -> list[Standing]:
    """The runs end at the first clear refusal, so the tasks that were still unclear then are not to blame."""
    refusing = [own for own in standings if own.refuses]
    return [own for own in refusing if own.verdict != "unclear"] or refusing


def command_recovered(standing: Standing) -> Gate:
    """A command has too few runs for the intervals to say much, so they only inform."""
    numbers = quality(standing.now, standing.good).numbers | {"bad": standing.bad}
    verdict = "is not seen to have recovered" if standing.refuses else "has recovered"
    detail = f"the command {verdict}: it {_progress(standing)}"
    return Gate(name="quality", passed=not standing.refuses, detail=detail, numbers=numbers)


def refused(gate: Gate, detail: str) -> Gate:
    return gate.model_copy(update={"passed": False, "detail": detail})


def _progress(standing: Standing) -> str:
    now, good, bad = ("{}/{}".format(*rate) for rate in (standing.now, standing.good, standing.bad))
    return f"passes {now} ({good} before the culprit, {bad} with it)"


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


def newly_failing(standings: list[Standing]) -> list[str]:
    """The runs end at the first refusal. Then a task that has only failed so far is named too."""
    is_refused = any(own.refuses for own in standings)
    return [
        own.task
        for own in standings
        if (own.refuses and not own.had_fallen) or (is_refused and own.good[0] == own.good[1] > 0 and not own.now[0])
    ]


def no_new_failures(failing: list[str], heldout: list[str]) -> Gate:
    shown, hidden = [name for name in failing if name not in heldout], [name for name in failing if name in heldout]
    parts = filter(None, [listed(shown), f"held-out tasks {listed(hidden)}" if hidden else ""])
    detail = f"passed at the good end, and failing now: {'; '.join(parts)}" if failing else "nothing newly fails"
    return Gate(name="no_new_failures", passed=not failing, detail=detail, numbers={"failing": failing})


def wider_check_fails(command: str, tests: list[str]) -> Gate:
    """A failure of the whole command has no name."""
    names = [test or "the command" for test in tests]
    detail = f"newly failing in {inline_code(command)}: {listed(names)}"
    return Gate(name="no_new_failures", passed=False, detail=detail, numbers={"failing": names})
