"""Settings that a project keeps for other tools. They fill in what neither a flag nor culprit-mcp.toml gives."""

import re
from typing import Any, NamedTuple

_ADDRESS = re.compile(r"""(?i)base_?url\W*(https?://[^\s"',}]+)""")


class Setting(NamedTuple):
    """An option's value, and the file that it came from."""

    value: Any
    source: str


def provider_of(model: str) -> str:
    """For when no setting names one."""
    return "anthropic" if model.startswith("claude") else "openai"


def borrowed_settings(root: str, chosen: dict[str, Any]) -> dict[str, Setting]:
    """`chosen` are the options that are set already."""
    if chosen.get("command") or (chosen.get("suite") and chosen.get("task_command")):
        return {}
    from culprit_mcp.other_tools import culprit_ai, culprit_cli, env_file, promptfoo  # YAML is slow to import.

    eval_set = chosen.get("eval_set")
    readers = [(culprit_cli.FILE_NAME, culprit_cli.settings)]
    if isinstance(eval_set, str):
        readers = [
            (eval_set, promptfoo.settings),
            (culprit_ai.FILE_NAME, culprit_ai.settings),
            (env_file.FILE_NAME, env_file.settings),
        ]
    borrowed: dict[str, Setting] = {}
    for source, read in readers:
        so_far = {name: setting.value for name, setting in borrowed.items()} | chosen
        for name, value in read(root, so_far).items():
            if name not in so_far and value is not None:
                borrowed[name] = Setting(value, source)
    return borrowed


def addresses_in_files(root: str, eval_set: str) -> list[str]:
    """Every provider's address in the files that a prompt's search may borrow from, whether or not it would be used."""
    from culprit_mcp.documents.files import read_file
    from culprit_mcp.other_tools import culprit_ai, env_file

    texts = (read_file(root, name) or b"" for name in (eval_set, culprit_ai.FILE_NAME, env_file.FILE_NAME))
    return [address for text in texts for address in _ADDRESS.findall(text.decode(errors="replace"))]
