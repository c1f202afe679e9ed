"""Which runs of earlier searches a command's search may rest on."""

from collections.abc import Iterable

from culprit_mcp.checks.reuse import DID_NOT_MATCH, ReuseRule, Stale
from culprit_mcp.histories.states import States
from culprit_mcp.ledger.ledger import StoredRun
from culprit_mcp.running.attempt import Attempt
from culprit_mcp.running.driver import Driver
from culprit_mcp.search.evidence import Batch, Job
from culprit_mcp.search.judges.command import CommandJudge


class CommandReuse(ReuseRule[CommandJudge]):
    """Today's state is always run afresh, and each state that decides the answer at least once."""

    def may_use(self, stored: StoredRun, states: States) -> bool:
        if stored.own:
            return True
        # Until the plan is settled, a failure can end the search or widen it, which no reused run may do.
        if not self._plan.is_opened and stored.run.outcome != "pass":
            return False
        return stored.job.tree != states.today and super().may_use(stored, states)

    def watch(self, driver: Driver) -> None:
        async def require_agreement(batch: list[StoredRun]) -> None:
            # Taken for a flake, a stale run would cost hundreds more. A real flake mostly shows in the old runs too.
            reused = _signatures_by_tree(stored for stored in driver.used if not stored.own)
            if any(len(signatures) > 1 for signatures in reused.values()):
                return
            for stored in batch:
                if stored.job.tree in reused and stored.run.signature not in reused[stored.job.tree]:
                    self._distrust(DID_NOT_MATCH)
                    raise Stale

        driver.after_batch.append(require_agreement)

    def stands_unconfirmed(self, attempt: Attempt[CommandJudge]) -> bool:
        deciding = attempt.deciding_trees() if attempt.accused else attempt.reused_trees
        return deciding & attempt.reused_trees <= attempt.freshly_run_trees

    async def _confirms_reused_runs(self, attempt: Attempt[CommandJudge]) -> bool:
        driver = attempt.driver
        deciding = attempt.reused_trees & attempt.deciding_trees()

        def varies(tree: str) -> bool:
            return len({run.signature for run in driver.evidence.on(tree)}) > 1

        if deciding and any(varies(run.job.tree) for run in driver.used):  # One fresh run could not contradict them.
            self._always_fresh |= deciding
            return False
        for tree in sorted(deciding - attempt.freshly_run_trees):
            await driver.run(Batch([Job(tree)]), fresh=True)
            if varies(tree):
                self._distrust(DID_NOT_MATCH)
                return False
        return True

    def _distrust(self, note: str | None) -> None:
        super()._distrust(note)
        if self._plan.readings:  # A reused pass may have kept the range from widening.
            self._plan.is_opened = False


def _signatures_by_tree(runs: Iterable[StoredRun]) -> dict[str, set[str]]:
    signatures: dict[str, set[str]] = {}
    for stored in runs:
        signatures.setdefault(stored.job.tree, set()).add(stored.run.signature)
    return signatures
