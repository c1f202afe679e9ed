"""The two questions that are asked of measured trees. Each runs them until its answer is clear."""

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.judges.number import NumberJudge, Pair


def has_worsened(judge: NumberJudge, pair: Pair, *, patient: bool = True) -> Procedure[bool]:
    """Whether the second tree is worse beyond doubt.

    If `patient`, a no means that any rise is about as small as the noise. Otherwise it only means that none stands out.
    """
    if pair[0] == pair[1]:
        return False
    doubt = 1 - judge.policy.confidence
    while patient and _fewest_looks(judge, pair) < least_looks(judge, tuning.LEAST_LOOKS_AT_AN_END):
        yield from judge.look_at_both(pair)
    if not all(map(judge.is_usable, pair)):
        return False
    while not judge.levels.is_exact:
        rise = judge.rise(pair)
        if rise.chance_above(0) >= 1 - doubt and judge.is_large_enough(pair):
            return True
        if not patient and (rise.chance_above(0) < tuning.RISE_WORTH_A_LOOK or not judge.is_large_enough(pair)):
            return False
        if rise.chance_above(_visible_rise(judge)) <= doubt or _fewest_looks(judge, pair) >= most_looks(judge):
            return False
        yield from judge.look_at_both(pair)
    return judge.is_large_enough(pair)


def makes_up(judge: NumberJudge, pair: Pair, share: float, of: Pair, sure: float) -> Procedure[bool]:
    """Whether one rise is above a share of another, at the chance `sure`. If runs do not tell, the likelier answer."""
    for _ in range(most_looks(judge)):
        excess = judge.excess(pair, of, share)
        chance = judge.levels.estimate(excess).chance_above(0)
        if judge.levels.is_exact or not 1 - sure < chance < sure:
            break
        yield from judge.look_where_it_tells(excess)
    return judge.size(pair) >= share * judge.size(of)


def least_looks(judge: NumberJudge, usually: int) -> int:
    return judge.policy.runs if judge.policy.deterministic else max(usually, judge.policy.runs)


def most_looks(judge: NumberJudge) -> int:
    return max(tuning.MOST_LOOKS, judge.policy.runs)


def _fewest_looks(judge: NumberJudge, pair: Pair) -> int:
    return min(map(judge.looks, pair))


def _visible_rise(judge: NumberJudge) -> float:
    """The smallest that must be ruled out before the answer is no."""
    rise = judge.scale.least_shift + tuning.VISIBLE_RISE * judge.levels.noise
    return min(rise, tuning.ALWAYS_VISIBLE_RISE) if judge.is_relative else rise
