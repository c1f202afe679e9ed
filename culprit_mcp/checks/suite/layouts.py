"""Finds the tasks of a suite: its files, its folders, or the lines of its one file."""

import re
from collections import Counter
from pathlib import PurePosixPath
from typing import NamedTuple

from culprit_mcp.documents.plain_json import json_lines
from culprit_mcp.documents.values import typed, without_blanks
from culprit_mcp.other_tools.culprit_cli import TASK_ENDINGS
from culprit_mcp.search.evidence import RESERVED_PREFIX
from shadow.errors import UserError

HELDOUT_FOLDER = "heldout"
_NOT_A_TASK = re.compile(r"(?i)(?:^|/)(?:[._]|readme(?:\.|$)|thumbs\.db$|desktop\.ini$)|(?:~|\.pyc|\.bak)$")
_FIXTURE_FOLDER = re.compile(
    r"(?i)(?:test[-_]?)?(?:fixtures?|data|assets|resources|files|expected|golden|snapshots|helpers|utils|lib|shared)"
)
_NAMES_A_FOLDER = re.compile(r"""(?:\{task\}|\{id\}|CULPRIT_TASK(?:_ID)?\}?)["']?/""")
_NAMES_A_FILE = re.compile(r"\{(?:task|id)\}\.\w")
_ID_FIELDS = ("id", "task_id", "instance_id", "name")


class Task(NamedTuple):
    """One task of a suite."""

    id: str
    path: PurePosixPath  # Of its file or folder, within the suite.
    is_heldout: bool


def may_be_a_task(name: str) -> bool:
    return not _NOT_A_TASK.search(name)


def tasks_in_a_folder(names: list[str], command: str, *, top_level_only: bool) -> list[Task]:
    """`names` are those of its files, from the folder."""
    files = [PurePosixPath(name) for name in sorted(names) if may_be_a_task(name)]
    if top_level_only:
        return [_file_task(file) for file in files if len(_place(file)) == 1 and file.suffix in TASK_ENDINGS]
    if not _NAMES_A_FOLDER.search(command):
        files = _without_fixtures(files)
        stems = Counter(file.stem for file in files if len(_place(file)) > 1)
        if _NAMES_A_FILE.search(command) or max(stems.values(), default=1) == 1:
            return list(map(_file_task, files))
    return [Task(_id(folder.name), folder, HELDOUT_FOLDER in folder.parts) for folder in _task_folders(files)]


def tasks_in_lines(content: bytes, name: str, most: int) -> dict[Task, str]:
    """Each with its line, which becomes a file of its own."""
    tasks: dict[Task, str] = {}
    lines_by_id: dict[str, int] = {}
    for number, line, fields in json_lines(content, name):
        fields = without_blanks(fields)
        ids = (_id(fields[own]) for own in _ID_FIELDS if isinstance(fields.get(own), str))
        task = str(next(filter(None, ids), number))
        if task in lines_by_id:
            raise UserError(f"{name} has the id {task!r} on lines {lines_by_id[task]} and {number}; rename one.")
        if len(tasks) == most:
            raise UserError(f"{name} has more than {most:,} tasks; search with a part of them.")
        lines_by_id[task] = number
        file = task if re.fullmatch(r"\w[\w.-]{0,100}", task, re.ASCII) else f"line {number}"
        tasks[Task(task, PurePosixPath(f"{file}.json"), typed(fields.get("heldout")) is True)] = line
    return tasks


def _without_fixtures(files: list[PurePosixPath]) -> list[PurePosixPath]:
    """Tasks may be sorted into subfolders, so only those are left out that look like what tasks use."""
    kept = [file for file in files if not any(map(_FIXTURE_FOLDER.fullmatch, file.parent.parts))] or files
    stems = {file.with_suffix("") for file in kept if file.suffix}
    kept = [file for file in kept if stems.isdisjoint(file.parents)]  # As t1/input.txt, beside t1.json.
    endings = {file.suffix for file in kept if len(_place(file)) == 1}
    top_level_tasks = sum(len(_place(file)) == 1 for file in kept)
    nested_names = Counter(file.name for file in kept if len(_place(file)) > 1)
    if top_level_tasks > 1 and max(nested_names.values(), default=1) == 1:
        return [file for file in kept if file.suffix in endings or file.parts[0] == HELDOUT_FOLDER]
    return kept


def _task_folders(files: list[PurePosixPath]) -> list[PurePosixPath]:
    """The outermost folders that hold a file. Those above them only sort the tasks."""
    holding = {file.parent for file in files if len(_place(file)) > 1 and not _FIXTURE_FOLDER.fullmatch(file.parts[0])}
    return sorted(folder for folder in holding if holding.isdisjoint(folder.parents))


def _file_task(file: PurePosixPath) -> Task:
    return Task(_id(file.stem), file, HELDOUT_FOLDER in file.parts)


def _place(path: PurePosixPath) -> list[str]:
    return [part for part in path.parts if part != HELDOUT_FOLDER]


def _id(name: str) -> str:
    return name.replace("\0", "").lstrip(RESERVED_PREFIX)
