"""Reads the runs of a check whose number is measured."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Batch, Evidence, Job, Procedure, Run
from culprit_mcp.search.graph import Floats
from culprit_mcp.search.judges.judge import Ending, Judge, Policy, counts_of_one_task
from culprit_mcp.search.model.levels import Estimate, Levels, Sample, Weights

# The names of a measured run's metrics, which the ledger stores.
VALUE = "value"
ENDED_AT = "ended_at"  # A replay may hand runs out in another order than they were made in.
UNIT = "unit"  # What one of `VALUE` is worth, for a number that was printed with a unit such as ms or kB.
COLD = "cold"  # 1 for the first run after a checkout.
Pair = tuple[str, str]  # Two trees: without some changes, and with them.


class _Look(NamedTuple):
    """One run of each task on a tree."""

    ended_at: float
    number: float
    is_cold: bool
    tree: str  # Under another name if the look is set aside.


@dataclass(frozen=True)
class Scale:
    """How a number is to be read."""

    higher_is_better: bool = False
    least_shift: float = 0  # As a share. A smaller one is not looked for.
    needs_a_whole_run: bool = False  # The number means nothing if the run broke off.
    shown: Callable[[float], str] = str


class NumberJudge(Judge):
    """The judge of a number. One *look* at a tree runs each task once, and gives the mean of their numbers.

    Positive numbers are compared by their logarithms, since noise and drift mostly scale a number.
    """

    def __init__(
        self, evidence: Evidence, policy: Policy, old: str, today: str, tasks: list[str], scale: Scale
    ) -> None:
        super().__init__(evidence, policy, old, today)
        self.tasks = tasks
        self.scale = scale
        self.measured = dict.fromkeys([today, old])  # The trees that were asked for, in order.
        self._sign = -1 if scale.higher_is_better else 1
        self._set_aside: dict[str, int] = {}  # For some trees, how many of their first looks say nothing of them.
        self._fit: tuple[tuple[int, int], Levels, bool] | None = None

    # Running.

    def open(self) -> Procedure[Ending | None]:
        yield from self.look([self.today])
        return None if self.is_usable(self.today) else "error"

    def look(self, trees: list[str], matters: Callable[[str], bool] = lambda tree: True) -> Procedure[None]:
        for tree in trees:
            self.measured[tree] = None
            for task in self._tasks_to_run(tree):
                yield Batch([Job(tree, task)])
                if self.evidence.of(tree, task)[-1].set_up_failed:
                    break

    def try_once(self, tree: str) -> Procedure[bool]:
        """Whether it gives a number. It gets the runs of one step, and a second chance if such runs come and go."""
        self.measured[tree] = None
        for _ in range(tuning.TRIES_FOR_A_RESULT):
            if self.is_usable(tree) or (self.has_seen(tree) and not self._fails_now_and_then()):
                break
            yield from self.look([tree])
        while self.is_usable(tree) and self.looks(tree) < self.policy.runs:
            yield from self.look([tree])
        return self.is_usable(tree)

    def look_at_both(self, pair: Pair) -> Procedure[None]:
        """In the order AB, BA, BA, AB and so on, in which neither a trend nor a rhythm favours one of them."""
        is_reversed = min(map(self.looks, pair)).bit_count() % 2
        yield from self.look(list(reversed(pair) if is_reversed else pair))

    def look_where_it_tells(self, weights: Weights) -> Procedure[None]:
        yield from self.look([self.levels.most_telling(weights)])

    def report(self, tree: str) -> None:
        self.say(tree, self.scale.shown(self.number(tree)) if self.is_usable(tree) else "gives no number")

    def afresh(self, pair: Pair) -> "NumberJudge":
        """A judge that knows these two trees only by the runs to come. Their earlier ones still tell of the noise."""
        judge = copy.copy(self)
        judge._set_aside = {tree: self.looks(tree) for tree in pair}
        judge._fit = None
        return judge

    # Reading.

    def looks(self, tree: str) -> int:
        return max(len(self.evidence.of(tree, task)) for task in self.tasks) - self._set_aside.get(tree, 0)

    def is_usable(self, tree: str) -> bool:
        return any(look.tree == tree for look in self._numbers(tree))

    def number(self, tree: str) -> float:
        """Its level, in the user's units."""
        if self.levels.is_exact:
            return self._numbers(tree)[0].number
        level = self._sign * self.levels.level(tree)
        return math.exp(level) if self.is_relative else level

    def rise(self, pair: Pair) -> Estimate:
        """How much worse the second is, on the model's scale."""
        return self.levels.estimate(difference(pair))

    def size(self, pair: Pair) -> float:
        """The same in the user's units, by which shifts are ranked."""
        return self._sign * (self.number(pair[1]) - self.number(pair[0]))

    def hopeful_size(self, pair: Pair) -> float:
        """With room for what has not been measured yet."""
        rise = self.rise(pair)
        room = 0 if self.levels.is_exact else tuning.HOPE * float(rise.shares @ rise.scales)
        return self.size(pair) + room * self._units_of_a_rise(pair)

    def size_interval(self, pair: Pair) -> tuple[float, float]:
        """Of the second's number less the first's."""
        before = self.number(pair[0])
        bounds = [self._sign * bound for bound in self.rise(pair).interval()]
        if self.levels.is_exact:
            bounds = [self.number(pair[1]) - before] * 2
        elif self.is_relative:
            bounds = [before * math.expm1(min(bound, tuning.LARGEST_LOG_RATIO)) for bound in bounds]
        return min(bounds), max(bounds)

    def excess(self, pair: Pair, over: Pair, share: float = 1) -> Weights:
        """The sum of levels that says, in the user's units, by how much one size is above a share of another."""
        weights: defaultdict[str, float] = defaultdict(float)
        for own, factor in ((pair, 1.0), (over, -share)):
            for tree, weight in difference(own).items():
                weights[tree] += factor * weight * self._units_of_a_rise(own)
        return weights

    def is_large_enough(self, pair: Pair) -> bool:
        return self.size(pair) > self.scale.least_shift * abs(self.number(pair[0]))

    @property
    def levels(self) -> Levels:
        return self._fitted()[0]

    @property
    def is_relative(self) -> bool:
        """Whether the model has logarithms."""
        return self._fitted()[1]

    # As passes and failures, for the timeline.

    def counts(self, tree: str) -> Floats:
        """A tree's looks fail if its number is nearer to today's than to a better one at the old end."""
        looks = len(self._numbers(tree))
        if not looks or not self.is_usable(self.old):
            return counts_of_one_task(looks, 0)
        whole = self.size((self.old, self.today))
        if whole > 0 and self.size((self.old, tree)) > whole / 2:
            return counts_of_one_task(0, looks)
        return counts_of_one_task(looks, 0)

    def chance_usable(self, tree: str) -> float:
        return len(self._numbers(tree)) / self.looks(tree)

    def failures(self) -> list[Run]:
        return self.evidence.on(self.today)[: len(self.tasks)]

    def aimed_at(self, old: str, today: str) -> "NumberJudge":
        judge = copy.copy(self)
        judge.old = old
        judge.today = today
        return judge

    def _tasks_to_run(self, tree: str) -> list[str]:
        """A task with no number today has none to compare."""
        return self._counted_tasks() if self.has_seen(self.today) and self._counted_tasks() else self.tasks

    def _counted_tasks(self) -> list[str]:
        return [task for task in self.tasks if any(map(self._has_a_number, self.evidence.of(self.today, task)[:1]))]

    def _numbers(self, tree: str) -> list[_Look]:
        """Its usable looks."""
        looks = []
        by_task = (self.evidence.of(tree, task) for task in self._counted_tasks())
        for index, runs in enumerate(zip(*by_task, strict=False)):
            if all(map(self._has_a_number, runs)):
                name = tree if index >= self._set_aside.get(tree, 0) else f"earlier {tree}"
                is_cold = any(run.metrics.get(COLD) for run in runs)
                looks.append(_Look(runs[-1].metrics[ENDED_AT], fmean(map(self._in_todays_unit, runs)), is_cold, name))
        return looks

    def _in_todays_unit(self, run: Run) -> float:
        """A program may print 950 ms for one state, and 1.2 s for the next."""
        todays = self.evidence.on(self.today)[0].metrics.get(UNIT)
        if todays and run.metrics.get(UNIT, todays) != todays:
            return run.metrics[VALUE] * run.metrics[UNIT] / todays
        return run.metrics[VALUE]

    def _has_a_number(self, run: Run) -> bool:
        """A run that breaks off is quick and small, and may print anything. So it must pass, or fail as today's do."""
        if VALUE not in run.metrics:
            return False
        if run.outcome == "pass" or not self.scale.needs_a_whole_run:
            return True
        return any(run.kind == own.kind for own in self.failures())

    def _fails_now_and_then(self) -> bool:
        return any(self.is_usable(tree) and self.chance_usable(tree) < 1 for tree in self.measured)

    def _units_of_a_rise(self, pair: Pair) -> float:
        """What turns a difference of logarithms into that of the numbers."""
        if not self.is_relative:
            return 1
        first, second = map(self.number, pair)
        return first if math.isclose(first, second) else (second - first) / math.log(second / first)

    def _fitted(self) -> tuple[Levels, bool]:
        key = (len(self.evidence), len(self.measured))
        if self._fit is None or self._fit[0] != key:
            looks = sorted(look for tree in self.measured for look in self._numbers(tree))
            is_relative = all(look.number > 0 for look in looks)
            scaled = math.log if is_relative else float
            samples = [Sample(look.tree, self._sign * scaled(look.number), look.is_cold) for look in looks]
            self._fit = (key, Levels.without_spikes(samples), is_relative)
        return self._fit[1:]


def difference(pair: Pair) -> Weights:
    before, after = pair
    return {before: 0} if before == after else {before: -1, after: 1}
