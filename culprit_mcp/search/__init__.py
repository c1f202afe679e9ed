"""Decides what to run next and when to stop.

Nothing here does I/O. A search is a generator: it yields the runs that it wants, and reads their
outcomes from the evidence when it is resumed. The same outcomes give the same requests, so a
stopped search is continued by replaying it against the ledger.
"""
