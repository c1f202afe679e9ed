"""The prompt and the provider that a promptfoo config names, when it is given as the eval set."""

import os
import re
from typing import Any

from culprit_mcp.documents.files import read_mapping
from culprit_mcp.documents.values import without_blanks
from shadow.errors import UserError

FILE_PREFIX = "file://"
_PROVIDER = re.compile(r"(?P<provider>openai|anthropic|ollama):(?:(?:chat|messages|responses):)?(?P<model>.+)")
_OLLAMA = "http://localhost:11434/v1"


def settings(root: str, chosen: dict[str, Any]) -> dict[str, Any]:
    name = chosen["eval_set"]
    config = without_blanks(read_mapping(root, name))
    if "cases" in config:
        return {}
    offered = {}
    if "file" not in chosen and "prompts" in config:
        offered["file"] = _prompt_file(_only(config, "prompts", name, "--file"), name)
    if "model" not in chosen and "providers" in config:
        offered |= _model(_only(config, "providers", name, "--model"), name, chosen)
    return offered


def _only(config: dict[str, Any], key: str, name: str, flag: str) -> dict[str, Any]:
    entries = config[key] if isinstance(config[key], list) else [config[key]]
    if len(entries) != 1:
        raise UserError(f"{name} has {len(entries)} {key}, and a search takes one; choose it with {flag}.")
    return entries[0] if isinstance(entries[0], dict) else {"id": entries[0]}


def _prompt_file(prompt: dict[str, Any], name: str) -> str:
    text = str(prompt.get("raw") or prompt.get("id"))
    if not text.startswith(FILE_PREFIX) and not re.fullmatch(r"[\w./-]+\.\w+", text):
        remedy = f"search with the command `promptfoo eval -c {name}` instead"
        raise UserError(f"The prompt of {name} is not in a file of its own; {remedy}.")
    return os.path.normpath(os.path.join(os.path.dirname(name), text.removeprefix(FILE_PREFIX)))


def _model(entry: dict[str, Any], name: str, chosen: dict[str, Any]) -> dict[str, Any]:
    known = _PROVIDER.fullmatch(str(entry.get("id")))
    if not known:
        raise UserError(f"{name} has the provider {entry.get('id')!r}, which is not known here; give --model instead.")
    options = without_blanks(entry["config"]) if isinstance(entry.get("config"), dict) else {}
    offered = {"model": known["model"], **{key: options.get(key) for key in ("temperature", "max_tokens")}}
    if chosen.keys() & {"provider", "base_url"}:
        return offered
    if known["provider"] == "ollama":
        return offered | {"provider": "local", "base_url": _OLLAMA}
    return offered | {"provider": known["provider"], "base_url": options.get("apiBaseUrl")}
