"""What a prompt's search adds to the words of a suite's."""

from culprit_mcp.checks.tasks.summary import TaskSummary
from culprit_mcp.results import SearchResult
from culprit_mcp.running.attempt import Attempt
from culprit_mcp.search.judges.tasks import TaskJudge
from culprit_mcp.text import one_line


class PromptSummary(TaskSummary):
    """A prompt has no command or set-up that could be corrected."""

    def __init__(self, attempt: Attempt[TaskJudge], own_notes: list[str]) -> None:
        super().__init__(attempt)
        self._own_notes = own_notes

    def why_error(self) -> str:
        end = self._untestable_end()
        for run in self._judge.evidence.on(end):
            if run.unrunnable:
                reason = one_line(run.output).rstrip(".")
                return f"The prompt cannot be sent as it is on {self._name_of_end(end)} ({reason}); choose other ends."
        return super().why_error()

    def notes(self, result: SearchResult) -> list[str]:
        return [*self._own_notes, *super().notes(result)]
