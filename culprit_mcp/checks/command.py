"""A shell command as a check: it passes when it exits with 0."""

from dataclasses import replace

from culprit_mcp.checks.check import Bench, Check
from culprit_mcp.checks.failures import interpret, kept
from culprit_mcp.checks.metrics import last_line_report, metrics_in
from culprit_mcp.checks.runners import read_tests
from culprit_mcp.histories.space import Shape
from culprit_mcp.histories.testfiles import named_paths
from culprit_mcp.running.ledger import SearchPlan, StoredRun
from culprit_mcp.running.worker import Order
from culprit_mcp.search.evidence import Job, Run
from shadow.shell.unwrapping import unwrap
from shadow.shell.verdict import passed_by_output

_KEPT_OF_A_PASS = 1000  # Characters.


class CommandCheck(Check):
    def __init__(self, plan: SearchPlan, root: str) -> None:
        super().__init__(plan.request)
        self.typed, self.shell = plan.request.command or "", plan.shell
        self.command = plan.readings[0] if plan.readings else self.typed
        self.judged_by_output = bool(plan.readings) and unwrap(self.typed).still_hides
        self.shape = Shape(tuple(named_paths(self.command, plan.folder, root)), file=plan.request.file)

    @property
    def description(self) -> str:
        return self.typed

    @property
    def identity(self) -> list[object]:
        identity: list[object] = ["command", self.command, self.request.setup, self.request.timeout]
        return [*identity, self.shell, self.judged_by_output] if self.shell or self.judged_by_output else identity

    @property
    def commands(self) -> list[str]:
        return [self.command, self.request.setup or ""]

    def can_compare(self, stored: StoredRun) -> bool:
        tests = stored.run.failed_tests
        return not (stored.is_format_1 and tests) or read_tests(stored.run.output, []).failed == tests

    async def run(self, bench: Bench, job: Job, repeat: int) -> Run:
        request = self.request
        order = Order(
            job.tree,
            bench.commit_of(job.tree),
            self.command,
            bench.folder,
            request.timeout,
            request.setup,
            watched=bench.watched(job.tree),
            shell=self.shell,
        )
        outcome = await bench.workers.execute(order)
        done = outcome.exit
        if self.judged_by_output and done.code == 0 and passed_by_output(done.output) is False:
            outcome = replace(outcome, exit=replace(done, code=1))
        run = interpret(outcome, request.timeout)
        if run.outcome == "pass":  # An answer of "it passes" shows why.
            run = replace(run, output=kept(done.output)[-_KEPT_OF_A_PASS:], read=outcome.read)
        return replace(run, metrics=metrics_in(last_line_report(done.output)))
