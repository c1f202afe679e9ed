"""What every kind of check provides. Nothing outside a check's own package asks which kind it is."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import ClassVar, Generic

from culprit_mcp.checks.frozen import DiskFiles
from culprit_mcp.checks.reuse import ReuseRule
from culprit_mcp.checks.summary import CheckSummary
from culprit_mcp.checks.verifying.rule import RepairRule
from culprit_mcp.histories.commits import Repository
from culprit_mcp.histories.history import History
from culprit_mcp.histories.ranges import Start
from culprit_mcp.histories.shape import Shape
from culprit_mcp.histories.states import States
from culprit_mcp.ledger.ledger import Purpose, StoredRun
from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.ledger.records import CROWDED
from culprit_mcp.results import SearchResult
from culprit_mcp.running.attempt import Attempt, J
from culprit_mcp.running.calls import CallEstimate, CallMeter
from culprit_mcp.running.copies import Copies
from culprit_mcp.running.driver import Driver
from culprit_mcp.search.engine import Search
from culprit_mcp.search.evidence import Evidence, Job, Run
from culprit_mcp.search.judges.judge import Policy
from culprit_mcp.trees.objects import Entry
from culprit_mcp.workspace.control import Control
from culprit_mcp.workspace.workspace import Workspace
from shadow.errors import UserError


class Check(ABC, Generic[J]):
    """The check of one search. A subclass's constructor reads what it needs, and ends with a call of `_follow`."""

    default_workers: ClassVar[int]
    engine: ClassVar[type[Search]] = Search
    # Its own options that hold shell commands, each with the words that say what it is run for.
    command_options: ClassVar[dict[str, str]] = {}

    states: States
    tasks: list[str]  # For a command, one without a name.

    def __init__(self, workspace: Workspace, repository: Repository, plan: SearchPlan) -> None:
        self.workspace = workspace
        self.repository = repository
        self.plan = plan
        self.request = plan.request
        self.records = workspace.ledger.records(plan.id)
        self.copies = Copies(workspace, plan)
        self.meter = CallMeter(self.records)
        self._disk = DiskFiles(workspace, self.records, repository.objects)

    # Planning.

    @classmethod
    def complete_plan(cls, plan: SearchPlan, workspace: Workspace, repository: Repository, *, has_folder: bool) -> None:
        """Fix what else must stay as it is now. `has_folder` says that the caller chose where the check runs."""

    @classmethod
    def disclosures(cls, plan: SearchPlan) -> list[tuple[str, str]]:
        """What else the project's settings chose that the user should know of: each an option, and a clause on it."""
        return []

    # Running.

    @property
    @abstractmethod
    def description(self) -> str:
        """The check, as the result shows it."""

    @abstractmethod
    async def run(self, job: Job, repeat: int) -> Run:
        """Only within `running`. `repeat` counts the earlier runs of that job."""

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self.copies.open():
            yield

    @property
    def workers(self) -> int:
        if self.records.has(CROWDED):
            return 1
        return self.request.workers or self.copies.cluster_slots or self.default_workers

    @property
    def scope(self) -> str:
        """Runs of one tree are alike, and can be reused, when this is equal."""
        return self._scope_of(self._identity())

    def _scope_of(self, identity: list[object]) -> str:
        # Scopes are stored, so the form of these facts must stay, down to False for an unknown machine.
        facts = [
            identity,
            self.plan.folder,
            self.request.link,
            self.request.scheduler,
            self._machine() or False,
        ]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()

    def stored_runs(self, scope: str, purpose: Purpose, *, others: bool = False) -> list[StoredRun]:
        """This search's runs in the ledger, and with `others` those of recent searches too."""
        return self.workspace.ledger.stored_runs(self.plan, scope, purpose, others=others)

    # Searching.

    def policy(self) -> Policy:
        request = self.request
        return Policy(request.confidence, request.runs, request.deterministic, self.workers)

    @abstractmethod
    def judge(self, evidence: Evidence, policy: Policy) -> J:
        """What reads its runs for the engine."""

    @abstractmethod
    def reuse_rule(self) -> ReuseRule[J]: ...

    async def prepare(self, new_attempt: Callable[[], Attempt[J]]) -> None:
        """Before each attempt. It may make runs, and change the plan."""

    def estimated_calls(self) -> CallEstimate | None:
        """How many paid calls the search will make, if this check makes any itself."""
        return None

    async def run_for(self, attempt: Attempt[J], control: Control, job: Job, repeat: int) -> Run:
        """As `run`, within a search, where a job may also be a question for the user."""
        return await self.run(job, repeat)

    async def revise(self, attempt: Attempt[J], new_attempt: Callable[[], Attempt[J]]) -> bool:
        """Whether it has changed the plan in the light of the answer, so that the search must be made again."""
        return False

    def move_to(self, start: Start) -> bool:
        """Have a range of edits begin there. False, with the range as it was, if that cannot be done."""
        return False

    def may_revise(self, attempt: Attempt[J]) -> bool:
        """Whether `revise` could yet overturn the culprit that the attempt has now."""
        return False

    @abstractmethod
    def summary(self, attempt: Attempt[J]) -> CheckSummary[J]: ...

    # After a culprit is found.

    @abstractmethod
    def repair_rule(self, result: SearchResult, searched: list[StoredRun]) -> RepairRule:
        """`searched` are the runs that led to `result`."""

    @abstractmethod
    async def passes_on(self, tree: str, result: SearchResult, driver: Driver) -> bool | None:
        """A quick look after a revert. None when the runs told nothing."""

    @property
    def heldout_files(self) -> list[str]:
        """What an agent that makes a repair may not see."""
        return []

    def close(self) -> None:
        self.copies.close()

    # For subclasses.

    @abstractmethod
    def _identity(self) -> list[object]:
        """All that decides a run's outcome, apart from its tree and the machine."""

    def _machine(self) -> str | None:
        """What of this machine decides a run's outcome."""
        return self.copies.fingerprint

    def _with_set_up(self, command: str) -> list[str]:
        return [command, self.request.setup] if self.request.setup else [command]

    def _follow(self, history: History, shape: Shape, commands: list[str]) -> None:
        """Search `history`, with its states in that shape. `commands` are all that will be run in a copy."""
        pinned = dict(shape.pinned)
        for path in self.request.pin:
            pinned |= self._todays_files(history, path)
        shape = replace(shape, pinned_roots=shape.pinned_roots | set(self.request.pin), pinned=pinned)
        self.states = States(self.repository, history, shape, self.plan.head)
        self.copies.follow(self.states, commands)

    def _todays_files(self, history: History, path: str) -> dict[str, Entry]:
        """Today is the last snapshot in a search of edits, and the disk in one of commits. Either serves if need be."""
        recorded = self.repository.objects.entries(last_state(history), [path])
        if recorded and self.plan.edits:
            return recorded
        files = self._disk.frozen(path, path) or recorded
        if not files:
            raise UserError(f"--pin {path} does not exist today; check the path.")
        return files


def last_state(history: History) -> str:
    last = history.nodes[-1]
    return last.state() or last.tree
