"""Whether a repaired tree has won a shift back. `shift` is a pair of trees that shows it, and all have a number."""

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.judges.number import NumberJudge, Pair
from culprit_mcp.search.shifts.comparing import least_looks, makes_up, most_looks


def has_recovered(judge: NumberJudge, repaired: str, shift: Pair, tolerance: float, attempt: int) -> Procedure[bool]:
    """It must have won back half of the shift beyond doubt, and not be seen to lack more than the tolerance.

    Noise that is not far below the shift would hide the tolerance for hundreds of runs. An exact number is held to it.
    """
    won = (repaired, judge.today)
    # Each try is another chance for luck, so each must leave less doubt.
    doubt = (1 - judge.policy.confidence) / min(attempt, tuning.STRICTEST_ATTEMPT) ** 2
    yield from _run_in_turns(judge, [*won, *shift], least_looks(judge, tuning.LEAST_LOOKS_AT_AN_END))
    for _ in range(most_looks(judge) * len({*won, *shift})):
        if judge.levels.is_exact:
            return judge.size(won) >= (1 - tolerance) * judge.size(shift) > 0
        if _chance_above(judge, won, 1 - tolerance, shift) < 1 - judge.policy.confidence:
            return False
        is_most_of_it = _chance_above(judge, won, min(0.5, 1 - tolerance), shift) >= 1 - doubt
        if is_most_of_it and _chance_above(judge, won, 1 - tolerance, shift) > tuning.MAY_BE_WHOLLY_BACK:
            return judge.rise(won).chance_above(0) >= 1 - doubt
        yield from judge.look_where_it_tells(judge.excess(won, shift, 1 - tolerance))
    return _chance_above(judge, won, min(0.5, 1 - tolerance), shift) >= 1 - doubt


def is_mostly_back(judge: NumberJudge, repaired: str, shift: Pair) -> Procedure[bool]:
    won = (repaired, judge.today)
    yield from _run_in_turns(judge, [*won, *shift], least_looks(judge, tuning.LEAST_TURNS_AT_A_SHIFT))
    is_half = yield from makes_up(judge, won, 0.5, of=shift, sure=tuning.SURE_OF_HUNKS)
    return is_half and judge.size(won) > 0


def _run_in_turns(judge: NumberJudge, trees: list[str], looks: int) -> Procedure[None]:
    order = list(dict.fromkeys(trees))
    while behind := [tree for tree in order if judge.looks(tree) < looks]:
        order.reverse()
        yield from judge.look(behind)


def _chance_above(judge: NumberJudge, won: Pair, share: float, shift: Pair) -> float:
    return judge.levels.estimate(judge.excess(won, shift, share)).chance_above(0)
