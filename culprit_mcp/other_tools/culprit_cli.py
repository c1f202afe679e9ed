"""The culprit.toml of culprit-cli, which names a folder of tasks and the Python module that runs one."""

import os
import shutil
from typing import Any

from shadow.errors import UserError
from shadow.settings import read_settings

FILE_NAME = "culprit.toml"
CONVENTIONS = "culprit-cli"
TASK_ENDINGS = (".json", ".yaml", ".yml", ".py", ".toml")
_OWN_PYTHON = ".venv/bin/python"


def settings(root: str, chosen: dict[str, Any]) -> dict[str, Any]:
    table = read_settings(root, FILE_NAME)
    if "eval_module" not in table:
        return {}
    module = str(table["eval_module"]).strip()
    if not all(part.isidentifier() for part in module.split(".")):
        raise UserError(f"{FILE_NAME} has eval_module = {module!r}; write a module's name, such as shop.eval.")
    offered = {"suite": table.get("suite") or "evals", "suite_ref": table.get("suite_ref"), "conventions": CONVENTIONS}
    if chosen.get("suite"):
        del offered["suite_ref"]  # The folder that was typed may not be there.
    if chosen.get("task_command"):
        return offered
    syncs = "setup" not in chosen and os.path.exists(f"{root}/uv.lock") and shutil.which("uv")
    if syncs:
        offered["setup"] = "uv sync --locked"
    python = "python" if shutil.which("python") else "python3"
    if syncs or os.path.exists(f"{root}/{_OWN_PYTHON}"):
        python = _OWN_PYTHON
    return offered | {"task_command": f"{python} -m {module} --task {{id}} --seed {{seed}}"}
