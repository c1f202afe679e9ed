"""A change that only touches tests is less often the culprit than one that touches the code."""

from culprit_mcp.histories.priors.clue import ClueFacts, Weighing
from culprit_mcp.histories.testfiles import is_test_path

# Mild, since an agent does break tests too.
_ONLY_TESTS = 0.4


def weigh(facts: ClueFacts) -> Weighing:
    weighing = Weighing(facts)
    for node, files in enumerate(facts.changes_read):
        if files and all(is_test_path(file.path) for file in files):
            weighing.factors[node] = _ONLY_TESTS
    return weighing
