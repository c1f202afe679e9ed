"""Jest's cache in TMPDIR. Its transformed files are named after their own content, and the settings."""

import re
from pathlib import Path

from culprit_mcp.running.warm.step import Step

SETTINGS = re.compile(r"(?:^|/)(?:package\.json|(?:jest|babel)[\w.-]*\.(?:config|preset)\.\w+|\.babelrc[\w.]*)$")
# Transformers and plugins whose output depends on other files too, or which are the project's own code.
_READS_OTHER_FILES = re.compile(
    rb"ts-jest|macro|preval|codegen|inline-|module-resolver|wildcard|relay|angular|vue|svelte|react-scripts"
    rb"""|\b(?:transform|plugins|presets?|extends)\b[^;]{0,300}?["'`](?:\.\.?/|<rootDir>)|(?:require\(|from )["']\."""
)


def lasting_caches(temporary: Path, settings: list[Path], step: Step) -> list[str]:
    """What may stay in `temporary`, by its path from there. `settings` are the files named like `SETTINGS`.

    The record of which tests failed does not stay, since it changes the order of the next run.
    """
    transformed = list(temporary.glob("jest*/jest-transform-cache-*"))
    if not transformed or not step.changes_only_code:
        return []
    if any(_READS_OTHER_FILES.search(file.read_bytes()) for file in settings if file.is_file()):
        return []
    return [str(path.relative_to(temporary)) for path in (*transformed, *temporary.glob("jest*/haste-map-*"))]
