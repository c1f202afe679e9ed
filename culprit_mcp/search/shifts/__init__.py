"""The strategy for a number: which change worsened it most. Its model is `model/levels.py`.

Terms
-----
rise     How much worse one tree's number is than another's.
line     Nodes of which each is a parent of the next, from the old end to today. A merge has a line of its own inside.
span     The part of a line between two states that were measured, with none that was in between.
shift    A span that cannot be split, and whose rise is beyond doubt. It holds one change, unless half-finished states
         hide the rest.

The search (`engine.py`)
------------------------
1. Compare the ends, in turns, until one is worse beyond doubt or any difference is smaller than the noise
   (`comparing.py`).
2. Split the span that rose most, until it is a shift (`locating.py`). No step is final: the levels are estimated afresh
   after every run. Then look on both sides of it for further shifts.
3. Undo the largest on today's tree, and shrink it to its hunks (`proving.py`). If that gives nothing back, the
   shift must show again in new runs. And if a later state is as good as the one before it, it was taken back: start
   again from that state.

`recovering.py` judges a repair. No threshold is ever chosen, and no two runs are made at once.
"""
