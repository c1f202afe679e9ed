"""The culprit.yaml of culprit-ai, which names a prompt, its provider and a judge."""

from typing import Any

from culprit_mcp.documents.files import read_mapping
from culprit_mcp.documents.values import without_blanks
from shadow.errors import UserError

FILE_NAME = "culprit.yaml"
CONVENTIONS = "culprit-ai"
_PROVIDERS = {"openai": "openai", "anthropic": "anthropic", "local": "local", "openai_compatible": "local"}


def settings(root: str, chosen: dict[str, Any]) -> dict[str, Any]:
    table = without_blanks(read_mapping(root, FILE_NAME))
    if not table.keys() & {"prompt_path", "provider"}:
        return {}
    offered = {
        "file": table.get("prompt_path"),
        "max_calls_without_confirmation": table.get("max_calls_without_confirmation"),
        "conventions": CONVENTIONS,
    }
    for part, prefix in (("provider", ""), ("judge", "judge_")):
        if part not in table:
            continue
        provider, fields = _provider(table, part)
        offered[f"{prefix}model"] = fields.get("model")
        if f"{prefix}base_url" not in chosen and chosen.get(f"{prefix}provider", provider) == provider:
            offered |= {f"{prefix}provider": provider, f"{prefix}base_url": fields.get("base_url")}
    return offered


def key_for(root: str, provider: str, address: str | None) -> str | None:
    """The file's own key goes only to the address beside it."""
    table = without_blanks(read_mapping(root, FILE_NAME))
    for part in table.keys() & {"provider", "judge"}:
        own_provider, fields = _provider(table, part)
        if (own_provider, fields.get("base_url")) == (provider, address) and fields.get("api_key"):
            return str(fields["api_key"])
    return None


def _provider(table: dict[str, Any], part: str) -> tuple[str, dict[str, Any]]:
    fields = table[part]
    if not isinstance(fields, dict):
        raise UserError(f"{FILE_NAME} has no fields under {part}; give it a name and a model.")
    name = str(fields.get("name", "")).strip().lower().replace("-", "_")
    if name not in _PROVIDERS:
        raise UserError(f"{FILE_NAME} names {name!r} as its {part}; write one of {', '.join(_PROVIDERS)}.")
    return _PROVIDERS[name], without_blanks(fields)
