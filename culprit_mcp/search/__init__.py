"""Decides what to run next and when to stop.

Nothing here does I/O. A search is a generator: it yields the runs that it wants, and reads their
outcomes from the evidence when it is resumed. The same outcomes give the same requests, so a
stopped search is continued by replaying it against the ledger.

    engine.py   the entry point, `Search`
    fixes.py    the same search, for where a check began to pass
    strategy/   which runs to ask for, when to stop, and how the answer is proved; start reading here
    shifts/     the same for a number that is measured
    model/      how runs become the chance that each change is the culprit
    judges/     how one kind of check's runs are read as passes and failures
    tuning.py   every tuned number, with its reason

The other modules hold the data that these share.
"""
