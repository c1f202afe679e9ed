"""A shell command as a check: it passes when it exits with 0."""

from dataclasses import replace

from culprit_mcp.checks.check import Bench, Check
from culprit_mcp.checks.failures import interpret
from culprit_mcp.checks.metrics import last_line_report, metrics_in
from culprit_mcp.histories.space import Shape
from culprit_mcp.histories.testfiles import named_paths
from culprit_mcp.request import Request
from culprit_mcp.running.worker import Order
from culprit_mcp.search.evidence import Job, Run


class CommandCheck(Check):
    def __init__(self, request: Request, root: str, folder: str) -> None:
        super().__init__(request)
        self.command = request.command or ""
        self.shape = Shape(self.command, tuple(named_paths(self.command, folder, root)), file=request.file)

    @property
    def description(self) -> str:
        return self.command

    @property
    def identity(self) -> list[object]:
        return ["command", self.command, self.request.setup, self.request.timeout]

    @property
    def commands(self) -> list[str]:
        return [self.command, self.request.setup or ""]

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
        )
        outcome = await bench.workers.execute(order)
        return replace(interpret(outcome, request.timeout), metrics=metrics_in(last_line_report(outcome.exit.output)))
