# OLD-NAME: the whole module.
from culprit_mcp.histories.prose import is_prose

__all__ = ["is_prose"]
