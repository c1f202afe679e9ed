"""tox's environments. tox installs the project into them anew for each run, so only its dependencies are reused."""

from contextlib import suppress
from pathlib import Path

from culprit_mcp.running.warm.step import Step

FOLDER = ".tox"


def may_stay(folder: Path, step: Step) -> bool:
    """Not if a local folder is installed as a dependency, since tox would not install that again."""
    with suppress(OSError):
        origins = folder.glob("*/lib/*/site-packages/*.dist-info/direct_url.json")
        return step.only_edits_code and not any(b'"dir_info"' in origin.read_bytes() for origin in origins)
    return False
