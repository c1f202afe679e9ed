"""The words that depend on what a search looks for."""

from typing import NamedTuple

from culprit_mcp.results import Aim


class Words(NamedTuple):
    """Each is a whole phrase, or a whole sentence."""

    answer: str  # What the change that is found is called.
    deed: str  # What it did.
    good: str  # Of a state on the timeline,
    bad: str  # and of one with the other mark.
    untestable: str
    others: str  # The title of the further changes.
    output: str  # The title of the check's output.
    is_mended: str = ""  # After a revert. A fix is not reverted.
    is_not_mended: str = ""
    repair: str = ""  # What an agent is asked to do.


WORDS: dict[Aim, Words] = {
    "failure": Words(
        answer="culprit",
        deed="broke the check",
        good="passes",
        bad="fails",
        untestable="untestable",
        others="Must be undone too",
        output="Failing output",
        is_mended="The check now passes.",
        is_not_mended="The check still fails.",
        repair="Make the check pass again",
    ),
    "fix": Words(
        answer="fix",
        deed="fixed the check",
        good="passes",
        bad="fails",
        untestable="fails in another way",
        others="Fixes it too",
        output="How it failed",
    ),
    "shift": Words(
        answer="culprit",
        deed="worsened the number",
        good="as before",
        bad="worse",
        untestable="no number",
        others="Worsened it too",
        output="Output",
        is_mended="The number is back.",
        is_not_mended="The number is not back.",
        repair="Win back what the number lost",
    ),
}
