"""Why a check may behave otherwise in the copy than in the project, and the options that would mend it."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from culprit_mcp.checks.causes.build_commands import setup_that_makes
from culprit_mcp.checks.causes.complaints import Complaints
from culprit_mcp.checks.check import Check
from culprit_mcp.request import OPTIONS, PATH_OPTIONS
from culprit_mcp.running.supplies.generated import Age
from culprit_mcp.running.supplies.kinds import is_build_output
from culprit_mcp.running.supplies.siblings import sibling_holding
from culprit_mcp.search.evidence import Run
from culprit_mcp.text import inline_code, listed
from shadow.environment import secret_names
from shadow.errors import GitError

_SHOWN = 3  # Paths or variables in one sentence.
_LONGER = 4  # Times the timeout that was too short.


@dataclass(frozen=True)
class Cause:
    """A reason, with its remedy."""

    text: str
    options: dict[str, Any] = field(default_factory=dict)  # To be added to the search's.
    variables: list[str] = field(default_factory=list)  # That only the agent's own shell has.


class Causes:
    """Looks for the cause of a run's failure in what the copy was not given."""

    def __init__(self, check: Check[Any]) -> None:
        self._workspace = check.workspace
        self._plan = check.plan
        self._request = check.request
        self._states = check.states
        self._copies = check.copies
        self._root = check.workspace.root

    def likeliest(self, run: Run) -> Cause | None:
        """From the surest sign to the faintest."""
        if run.kind == "timeout":
            longer = f"{_LONGER * self._request.timeout:g}s"
            return Cause("The check timed out, so give it a longer --timeout.", {"timeout": longer})
        if self._request.scheduler:
            return Cause("A cluster's workers get only recorded files; install all else with --setup.")
        return (
            self.named_variable(run)
            or self.missing_path(run)
            or self.stale_code(run)
            or _about_variables([name for name in self._withheld_variables if self._is_in_the_project(name)])
            or self._about_unbuilt_output()
            or self._about_todays_code(run, "behind", "remade")
            or self._about_large_paths(self._copies.supplies.too_large)
        )

    def named_variable(self, run: Run) -> Cause | None:
        return _about_variables([name for name in self._withheld_variables if name in run.output])

    def any_variable(self) -> Cause | None:
        return _about_variables(self._withheld_variables)

    def missing_path(self, run: Run) -> Cause | None:
        """A path that the output complains of, and that the copy was not given."""
        supplies, complaints = self._copies.supplies, Complaints(run.output)
        if any(map(complaints.mention, self._unbuilt_output())):
            return self._about_unbuilt_output()
        if large := list(filter(complaints.mention, supplies.too_large)):
            return self._about_large_paths(large)
        dropped = [
            path
            for path in supplies.by_products
            if complaints.mention_exactly(f"{self._root}/{path}", os.path.relpath(path, self._plan.folder))
        ]
        if not dropped:
            return None
        text = f"{listed(dropped, _SHOWN)} looks like a cache or a log, so it was not copied; supply it with --pin."
        return Cause(text, {"pin": [*self._request.pin, *dropped]})

    def stale_code(self, run: Run) -> Cause | None:
        return self._about_todays_code(run, "stale")

    def suppliable(self, run: Run, is_odd: bool) -> list[str]:
        """Siblings and build folders that the output misses. After an odd failure, the latest build folder will do."""
        supplies, complaints = self._copies.supplies, Complaints(run.output)
        unused = [folder.path for folder in supplies.unused_build_folders]
        folders = [
            path for path in unused if path in run.output or complaints.mention(os.path.relpath(path, self._root))
        ]
        if is_odd and not folders and not supplies.configured:
            folders = unused
        here = os.path.join(self._root, self._plan.folder)
        paths = {os.path.normpath(os.path.join(here, path)) for path in complaints.outer_paths()}
        known = {None, *supplies.siblings, *supplies.too_large}
        return [*folders[:1], *sorted(path for path in paths if sibling_holding(self._root, path) not in known)]

    def notes_on_builds(self, run: Run, result_cause: str | None, *, offers_a_retry: bool) -> list[str]:
        """What every state was given in place of its own build."""
        notes = []
        if folders := [os.path.relpath(folder.path, self._root) for folder in self._copies.supplies.configured]:
            steps = "configured" if self._copies.surroundings.builds else "configured and built"
            notes.append(f"Each state was {steps} in its own {listed(folders)}, with the options of yours.")
        files = self._todays_files(run, "stale", "behind")
        unmentioned = [path for path in files if not result_cause or path not in result_cause]
        if unmentioned and not offers_a_retry:
            notes.append(
                f"Every state ran today's {listed(unmentioned, _SHOWN)}, although its sources were edited. "
                "To test those edits too, give the command that makes it as --setup."
            )
        return notes

    def retry(self, cause: Cause) -> dict[str, Any]:
        """The options of a search that mends the cause, with paths as they must be typed where this one was made."""
        repeated = {name for name, option in OPTIONS.items() if option.is_repeated}
        options = self._request.model_dump(include=repeated, exclude_defaults=True, by_alias=True) | cause.options
        for name in options.keys() & PATH_OPTIONS:
            value = options[name]
            options[name] = self._as_typed(value) if isinstance(value, str) else list(map(self._as_typed, value))
        if self._plan.folder != self._workspace.folder:
            options["folder"] = self._plan.folder
        return options

    def _as_typed(self, path: str) -> str:
        return os.path.relpath(os.path.join(self._root, path), os.path.join(self._root, self._workspace.folder))

    def _todays_files(self, run: Run, *ages: Age) -> list[str]:
        """Generated files of those ages that the failing run used as they are today."""
        files = [path for path, age in self._copies.supplies.generated.items() if age in ages]
        if run.read is not None:
            return sorted(set(files) & set(run.read))
        # The disk keeps no access times, or this is not today's run. A build may have made them all anew.
        if files and (self._request.setup or self._copies.surroundings.builds):
            return []
        return files

    def _unbuilt_output(self) -> list[str]:
        output = self._copies.supplies.build_output
        return [] if output and self._copies.surroundings.builds else output

    def _about_unbuilt_output(self) -> Cause | None:
        paths = self._unbuilt_output()
        if not paths:
            return None
        text = f"The copy has no {listed(paths, _SHOWN)}: that is built from sources which the edits changed."
        return self._with_setup(text, paths)

    def _about_todays_code(self, run: Run, *ages: Age) -> Cause | None:
        files = self._todays_files(run, *ages)
        if not files:
            return None
        text = f"Every state ran today's {listed(files, _SHOWN)}, which is generated or built, and not recorded."
        return self._with_setup(text, files)

    def _with_setup(self, text: str, paths: list[str]) -> Cause:
        setup = setup_that_makes(paths, self._workspace, self._plan, self._copies.provisioner.survey)
        if not setup:
            return Cause(f"{text} Give the command that makes it as --setup, so that each state gets its own.")
        return Cause(f"{text} Each state gets its own with {inline_code(setup)} as --setup.", {"setup": setup})

    def _about_large_paths(self, paths: list[str]) -> Cause | None:
        if not paths:
            return None
        text = f"{listed(paths, _SHOWN)} is too large to copy"
        # Shared, code that was built from the project would be today's in every state.
        data = [path for path in paths if not os.path.isabs(path) and not is_build_output(path)]
        if not data:
            return Cause(f"{text}; make what the check needs of it with --setup.")
        return Cause(f"{text}; share it with --link.", {"link": [*self._request.link, *data]})

    @cached_property
    def _withheld_variables(self) -> list[str]:
        workspace = self._workspace
        if not workspace.for_agent:
            return []
        return [name for name in secret_names(workspace.store.folder) if name not in workspace.environment]

    def _is_in_the_project(self, name: str) -> bool:
        try:
            self._states.objects.git("grep", "-I", "-q", "-w", "-F", "-e", name, self._states.today)
        except GitError:  # Exit 1: no file names it.
            return False
        return True


def _about_variables(names: list[str]) -> Cause | None:
    if not names:
        return None
    return Cause(f"The host keeps {listed(names, _SHOWN)} from this server, while your shell has it.", variables=names)
