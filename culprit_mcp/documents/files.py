"""Reads a file of the user's, in the format that its name says."""

from pathlib import Path
from typing import Any

from culprit_mcp.documents.plain_json import json_lines, load_json
from culprit_mcp.documents.plain_yaml import load_yaml
from culprit_mcp.documents.tables import load_table
from shadow.errors import UserError

MAX_BYTES = 2 << 20
JSON_LINES = (".jsonl", ".ndjson")
TABLES = (".csv", ".tsv")


def load_document(content: bytes, name: str) -> Any:
    """A table and a file of JSON lines are lists of mappings. A name that says nothing stands for YAML."""
    if len(content) > MAX_BYTES:
        raise UserError(f"{name} is larger than {MAX_BYTES >> 20} MB; use a part of it.")
    ending = Path(name).suffix.lower()
    if ending in TABLES:
        return load_table(content, name)
    if ending in JSON_LINES:
        return [fields for _, _, fields in json_lines(content, name)]
    if ending != ".json":
        return load_yaml(content, name)
    try:
        return load_json(content, name)
    except UserError as not_json:
        try:
            return load_yaml(content, name)  # Which takes comments and a last comma.
        except UserError:
            raise not_json from None


def read_file(root: str, name: str) -> bytes | None:
    """None if it is no regular file. Of one that is too large, enough is read to show that."""
    file = Path(root, name)
    if not file.is_file():
        return None
    try:
        with file.open("rb") as opened:
            return opened.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"{name} cannot be read ({error.strerror}); correct its permissions.") from None


def read_mapping(root: str, name: str) -> dict[str, Any]:
    """Empty if there is no such file, or it holds something else."""
    content = read_file(root, name)
    document = load_document(content, name) if content else None
    return document if isinstance(document, dict) else {}
