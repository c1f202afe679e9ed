"""The hook's part in automatic searches, which `install --auto` turns on. `culprit_mcp.auto` is the search itself.

switch.py       whether the user has turned them on
repeatable.py   which commands may be run again unasked
board.py        the searches that run, or whose answer the agent has not had yet
starting.py     starts one for a breakage
attending.py    pauses or stops one as the agent goes on, and hands over its answer

The hook imports these only at a breakage, or while the board's file exists.
"""
