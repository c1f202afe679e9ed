"""How one state differs from the next, as far as it matters to a build, an install or a cache."""

import re
from dataclasses import dataclass

from culprit_mcp.trees.objects import FileChange

_DOCUMENT = re.compile(r"\.(?:md|rst|adoc)$")
_CODE = re.compile(r"\.(?:pyi?|[cm]?[jt]sx?|vue|svelte|s?css|go|rs|rb|c|cc|cpp|cxx|h|hh|hpp|hxx|m|mm)$")
# Code that a tool reads as its settings, or that is somebody else's.
_NOT_ORDINARY = re.compile(
    r"(?:^|/)(?:\.|(?:setup|conanfile|\w*build|toxfile|noxfile)\.(?:py|rs)$|(?:node_modules|vendor)/)|\.config\.\w+$"
)


@dataclass(frozen=True)
class Step:
    """From the state that a worker holds to the next, which may be the same."""

    changes: list[FileChange]
    is_clean: bool  # No run since the last checkout was killed, and so perhaps left a file half written.

    @property
    def beyond_documents(self) -> list[FileChange]:
        return [change for change in self.changes if not _DOCUMENT.search(change.path)]

    @property
    def changes_only_code(self) -> bool:
        """It may add and delete files, but it touches no manifest, setting, link or data."""
        return self.is_clean and all(map(_is_ordinary_code, self.beyond_documents))

    @property
    def only_edits_code(self) -> bool:
        return self.changes_only_code and all(change.is_edit_in_place for change in self.beyond_documents)


def _is_ordinary_code(change: FileChange) -> bool:
    is_file = all(entry.is_file for entry in (change.old, change.new) if entry)
    return is_file and bool(_CODE.search(change.path)) and not _NOT_ORDINARY.search(change.path)
