# OLD-NAME
from culprit_mcp.running.supplies.generated import Age as Age
from culprit_mcp.running.supplies.generated import package_of as package_of
