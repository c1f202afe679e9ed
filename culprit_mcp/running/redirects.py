# OLD-NAME
from culprit_mcp.running.isolation.rewritten_files import paths_in_scripts as paths_in_scripts
