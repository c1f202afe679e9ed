"""Finds the code of the check that a request asks for."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, cast

from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.request import Request
from culprit_mcp.workspace.workspace import Workspace

if TYPE_CHECKING:
    from culprit_mcp.checks.check import Check

# With another aim than a failure, one of these stands in front of the check.
_AIMED_CHECKS = {"fix": "culprit_mcp.checks.fix.check:FixCheck", "shift": "culprit_mcp.checks.number.check:NumberCheck"}


def check_class(request: Request) -> "type[Check[Any]]":
    """It is imported only now, with the engine, so that the server answers a host's greeting in time."""
    return cast("type[Check[Any]]", resolve_name(request.check_kind.check))


@contextmanager
def open_check(workspace: Workspace, plan: SearchPlan) -> Iterator["Check[Any]"]:
    with workspace.repository() as repository:
        check = check_class(plan.request)(workspace, repository, plan)
        with closing(check):
            aimed = _AIMED_CHECKS.get(plan.request.aim)
            yield resolve_name(aimed)(check) if aimed else check
