"""The project's .env file, in which people keep their providers' keys."""

import io
import os
from typing import Any

from dotenv import dotenv_values

from culprit_mcp.documents.files import read_file
from culprit_mcp.other_tools import provider_of

FILE_NAME = ".env"


def variables(root: str) -> dict[str, str]:
    """`${NAME}` stays as it is, or a cloned file could put any variable of the user's into an address."""
    text = (read_file(root, FILE_NAME) or b"").decode("utf-8-sig", "replace")
    return {name: value for name, value in dotenv_values(stream=io.StringIO(text), interpolate=False).items() if value}


def settings(root: str, chosen: dict[str, Any]) -> dict[str, Any]:
    """The address that belongs to its key."""
    provider = chosen.get("provider") or provider_of(str(chosen.get("model", "")))
    name = f"{provider.upper()}_BASE_URL"
    if "base_url" in chosen or os.environ.get(name) or not (address := variables(root).get(name)):
        return {}
    return {"provider": provider, "base_url": address}
