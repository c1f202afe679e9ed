"""Users' text under a Markdown heading."""

from dataclasses import dataclass

from culprit_mcp.text import clipped, fenced


@dataclass(frozen=True)
class Section:
    """A heading and a code block. With no text, it is left out."""

    title: str
    text: str | None
    limit: int  # In bytes.
    language: str = "text"


def as_markdown(sections: list[Section], level: int) -> list[str]:
    """`level` is that of the headings."""
    written = []
    for section in sections:
        if section.text:
            code = fenced(clipped(section.text, section.limit), section.language)
            written.append(f"{'#' * level} {section.title}\n\n{code}")
    return written
