"""Why a check may behave otherwise in the copy than in the project, and the options that would mend it."""

import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from culprit_mcp.operations.build_commands import setup_that_makes
from culprit_mcp.operations.workbench import Workbench
from culprit_mcp.running.generated import Age
from culprit_mcp.running.siblings import sibling_holding
from culprit_mcp.running.supplies import Supplies
from culprit_mcp.search.evidence import Run
from culprit_mcp.text import inline_code, listed
from shadow.environment import secret_names
from shadow.errors import GitError

_PATH = re.compile(r"""(["'`])((?:/|\.\./)[^"'`\n]+)\1|(?<![\w.])((?:/|\.\./)[^\s"'`:,()]+)""")
_SHOWN = 3


@dataclass(frozen=True)
class Cause:
    text: str
    options: dict[str, Any] = field(default_factory=dict)  # To be added to the search's.
    variables: list[str] = field(default_factory=list)  # That only the agent's own shell has.


class Causes:
    MISSING = re.compile(
        r"(?i)(?:not|n't|unable to|failed to) (?:find|open|resolve|load|read|import|cd)|no such file|ENOENT"
        r"|not found|no module named|not exist|not a directory|no rule to make|\(Not Run\)|no tests were found"
    )

    def __init__(self, workbench: Workbench, run: Run) -> None:
        self.workbench, self.run, self.root = workbench, run, workbench.workspace.root
        self.supplies = Supplies() if workbench.request.scheduler else workbench.surroundings.supplies
        # A path may be on the line after the complaint.
        lines = run.output.split("\n")
        near = (lines[index : index + 2] for index, line in enumerate(lines) if self.MISSING.search(line))
        self.complaints = "\n".join(line for pair in near for line in pair)

    def likeliest(self) -> Cause | None:
        """From the surest sign to the faintest."""
        supplies = self.supplies
        if self.run.kind == "timeout":
            longer = f"{4 * self.workbench.request.timeout:g}s"
            return Cause("The check timed out, so give it a longer --timeout.", {"timeout": longer})
        if self.workbench.request.scheduler:
            return Cause("A cluster's workers get only recorded files; install all else with --setup.")
        return (
            self.named_variable()
            or self.missing_path()
            or self.stale_code()
            or self._variables([name for name in self._withheld_variables if self._is_in_the_project(name)])
            or (None if self.workbench.surroundings.builds else self._unbuilt(supplies.build_output))
            or self._todays_code("behind", "remade")
            or self._too_large(supplies.too_large)
        )

    def named_variable(self) -> Cause | None:
        return self._variables([name for name in self._withheld_variables if name in self.run.output])

    def any_variable(self) -> Cause | None:
        return self._variables(self._withheld_variables)

    def missing_path(self) -> Cause | None:
        """A path that the output complains of, and that the copy was not given."""
        supplies = self.supplies
        unbuilt = [] if self.workbench.surroundings.builds else supplies.build_output
        dropped = [path for path in supplies.by_products if self._misses_exactly(path)]
        if any(map(self._misses, unbuilt)):
            return self._unbuilt(unbuilt)
        if large := [path for path in supplies.too_large if self._misses(path)]:
            return self._too_large(large)
        if dropped:
            text = f"{listed(dropped, _SHOWN)} looks like a cache or a log, so it was not copied; supply it with --pin."
            return Cause(text, {"pin": [*self.workbench.request.pin, *dropped]})
        return None

    def stale_code(self) -> Cause | None:
        return self._todays_code("stale")

    def todays_files(self, *ages: Age) -> list[str]:
        """Generated files of those ages that the failing run used as they are today."""
        files = [path for path, age in self.supplies.generated.items() if age in ages]
        if self.run.read is None:  # The disk keeps no access times, or this is not today's run.
            return [] if self.workbench.request.setup or self.workbench.surroundings.builds else files
        return sorted(set(files) & set(self.run.read))

    def suppliable(self, is_odd: bool) -> list[str]:
        """Siblings and build folders that the output misses. After an odd failure, the latest build folder will do."""
        folders = [folder.path for folder in self.supplies.unused_build_folders]
        named = [path for path in folders if path in self.run.output or self._misses(os.path.relpath(path, self.root))]
        if not (named or self.supplies.configured) and is_odd:
            named = folders[:1]
        here = os.path.join(self.root, self.workbench.plan.folder)
        paths = (
            os.path.normpath(os.path.join(here, match[2] or match[3])) for match in _PATH.finditer(self.complaints)
        )
        known = {None, *self.supplies.siblings, *self.supplies.too_large}
        return [*named[:1], *sorted({path for path in paths if sibling_holding(self.root, path) not in known})]

    def _misses(self, path: str) -> bool:
        """Whether a complaint names the path, or its last part as a folder or a module."""
        name = re.escape(os.path.basename(path))
        return bool(
            re.search(rf"""(?m)(?<![\w.-])(?:{name}/|(?<=[/'"`]){name}(?![\w-])|{name}(?:: |$))""", self.complaints)
        )

    def _misses_exactly(self, path: str) -> bool:
        """A name such as .cache or coverage is common elsewhere too, so it must be the project's own."""
        here = re.escape(os.path.relpath(path, self.workbench.plan.folder))
        pattern = rf"(?:{re.escape(f'{self.root}/{path}')}|(?<![\w./-])(?<!named ')(?:\./)?{here})(?![\w.-])"
        return bool(re.search(pattern, self.complaints))

    def _unbuilt(self, paths: list[str]) -> Cause | None:
        if not paths:
            return None
        text = f"The copy has no {listed(paths, _SHOWN)}: that is built from sources which the edits changed."
        return self._with_setup(text, paths)

    def _todays_code(self, *ages: Age) -> Cause | None:
        if not (files := self.todays_files(*ages)):
            return None
        text = f"Every state ran today's {listed(files, _SHOWN)}, which is generated or built, and not recorded."
        return self._with_setup(text, files)

    def _with_setup(self, text: str, paths: list[str]) -> Cause:
        if not (setup := setup_that_makes(self.workbench, paths)):
            return Cause(f"{text} Give the command that makes it as --setup, so that each state gets its own.")
        return Cause(f"{text} Each state gets its own with {inline_code(setup)} as --setup.", {"setup": setup})

    def _too_large(self, paths: list[str]) -> Cause | None:
        if not paths:
            return None
        text = f"{listed(paths, _SHOWN)} is too large to copy"
        # Shared, code that was built from the project would be today's in every state.
        data = [path for path in paths if not os.path.isabs(path) and not self.workbench.survey.is_output(path)]
        if not data:
            return Cause(f"{text}; make what the check needs of it with --setup.")
        return Cause(f"{text}; share it with --link.", {"link": [*self.workbench.request.link, *data]})

    def _variables(self, names: list[str]) -> Cause | None:
        if not names:
            return None
        text = f"The host keeps {listed(names, _SHOWN)} from this server, while your shell has it."
        return Cause(text, variables=names)

    @cached_property
    def _withheld_variables(self) -> list[str]:
        workspace = self.workbench.workspace
        names = secret_names(workspace.store.folder) if workspace.for_agent else []
        return [name for name in names if name not in workspace.environment]

    def _is_in_the_project(self, name: str) -> bool:
        try:
            self.workbench.objects.git("grep", "-I", "-q", "-w", "-F", "-e", name, self.workbench.today)
        except GitError:  # Exit 1: no file names it.
            return False
        return True
