"""`python -m culprit_mcp.auto SEARCH`, in the project's root. It does only what the board lists under that id."""

import os
import sys

_NICENESS = 10  # What `nice` gives. Every run inherits it.

if __name__ == "__main__":
    os.nice(_NICENESS)  # Before the imports, which take about a second.

    from culprit_mcp.auto.search import main

    main(sys.argv[1])
