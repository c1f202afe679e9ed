"""Records a work tree's edits in a private git history.

The hook imports this package after every tool call, so it uses the standard library only
and avoids the slow parts of that (pathlib, dataclasses, logging).
"""
