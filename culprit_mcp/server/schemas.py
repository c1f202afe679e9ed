"""What a model is shown of the tools' arguments. Every conversation pays for it, so it says nothing twice."""

from typing import Any

from culprit_mcp.checks.prompt.options import PromptOptions
from culprit_mcp.checks.suite.options import SuiteOptions
from culprit_mcp.text import one_line
from shadow.errors import UserError

Schema = dict[str, Any]
# Few searches need these, so `bisect` shows them within one argument. It takes them by themselves too.
FOLD = "options"
_FOLDED = (*SuiteOptions.model_fields, *PromptOptions.model_fields, "budget_usd", "scheduler")
_UNLISTED = ("judge_provider", "judge_base_url")  # These belong in the settings. `bisect` takes them all the same.


def published(tool: str, schema: Schema) -> Schema:
    properties = {name: _compact(own) for name, own in schema["properties"].items() if name not in _UNLISTED}
    if tool == "bisect":
        folded = {name: properties.pop(name) for name in _FOLDED if name in properties}
        properties[FOLD] = {"type": "object", "description": "For evals and clusters", "properties": folded}
    return {name: value for name, value in schema.items() if name != "title"} | {"properties": properties}


def unfolded(tool: str, schema: Schema, arguments: dict[str, Any]) -> dict[str, Any]:
    """The SDK drops an unknown argument, and a misspelt dry_run would then revert for real. So this refuses it."""
    arguments = dict(arguments)
    if tool == "bisect" and (folded := arguments.pop(FOLD, None)) is not None:
        if not isinstance(folded, dict):
            raise UserError(f'{FOLD} must be an object; write it as in {{"suite": "evals"}}.')
        if twice := sorted(name for name in folded if arguments.get(name) not in (None, folded[name])):
            raise UserError(f"{one_line(twice[0], 60)} is given both by itself and in {FOLD}; give it once.")
        arguments |= folded
    known = schema["properties"]
    if unknown := sorted(arguments.keys() - known.keys()):
        raise UserError(f"{tool} has no argument {one_line(unknown[0], 60)!r}; it takes {', '.join(known)}.")
    return arguments


def _compact(schema: Schema) -> Schema:
    """Without a title, and without saying that what may be left out may be null."""
    compact = {name: value for name, value in schema.items() if name != "title" and value is not None}
    choices = [choice for choice in compact.pop("anyOf", []) if choice.get("type") != "null"]
    if len(choices) == 1:
        return compact | dict(choices[0])
    return compact | {"anyOf": choices} if choices else compact
