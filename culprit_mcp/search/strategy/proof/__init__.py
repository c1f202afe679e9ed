"""Undoes suspects on today's tree: to prove the culprit, to find any others, and to reduce it to hunks.

    conclude.py   the order of the steps; start reading here
    hunks.py      which of the culprit's hunks are at fault
    others.py     further culprits
    mends.py      a fault that was mended, or written again, where no state shows it
    masked.py     an earlier fault that today's failure hides
    pieces.py     one suspect's faulty lines, inside a half-finished stretch
    together.py   hidden suspects that only help when several are undone
    blame.py      writes a step's result into the findings
    undoing.py    the question that every step asks: does the check pass without these parts?
    minimise.py   delta debugging

A `place` is an earlier failing state on which parts are undone, because they conflict with later work. None is today.
"""
