"""`python -m culprit_mcp` is the `culprit-mcp` command."""

from culprit_mcp.cli import main

if __name__ == "__main__":
    main()
