"""Says which tasks a verdict rests on, and which it does not."""

from culprit_mcp.repair.recovery import Standing
from culprit_mcp.text import counted, listed


def tasks_covered(standings: list[Standing], heldout: list[str]) -> tuple[list[str], list[str]]:
    """What was run, and what was not or tells nothing."""
    untested = [own for own in standings if own.verdict == "untested"]
    # It fails for a reason of its own, such as that the command cannot find it.
    never_passed = [own for own in standings if own.now[1] and not (own.now[0] or own.good[0])]
    telling = [own for own in standings if own not in untested and own not in never_passed]
    ran, not_run = [], []
    for noun, is_held_out in (("task", False), ("held-out task", True)):
        if group := [own for own in telling if (own.task in heldout) == is_held_out]:
            passes, runs = sum(own.now[0] for own in group), sum(own.now[1] for own in group)
            ran.append(f"{counted(len(group), noun)}: {passes} of {counted(runs, 'run')} passed")
        for group, reason in (
            (untested, "no run gave a result"),
            (never_passed, "no run passed, at the good end either"),
        ):
            if names := [own.task for own in group if (own.task in heldout) == is_held_out]:
                not_run.append(f"{counted(len(names), noun)} ({listed(names, 6)}): {reason}")
    return ran, not_run
