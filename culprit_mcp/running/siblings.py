# OLD-NAME
from culprit_mcp.running.supplies.siblings import find_siblings as find_siblings
from culprit_mcp.running.supplies.siblings import sibling_holding as sibling_holding
