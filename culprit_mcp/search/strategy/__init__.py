"""The strategy: which runs to ask for, when to stop, and how to prove the answer.

Terms
-----
node         A state of the history, and the change that led to it.
today        The last state. Its failure is the one that is searched for.
floor        The earliest state in question. At first it is the old end.
culprit      The change at which the check stopped passing for good.
leader       The node that the posterior makes likeliest. Its *edge* is its own state and the states just before it.
suspects     The fewest nodes that hold nearly all of the chance.
usable       A run that passes, or fails as today's does. A state whose runs fail in another way is *half-finished*.
hidden       Suspects that only half-finished states could tell apart.
undone tree  Today's tree without some changes. One that passes is a *cure*.
mend         A later change that fixed a suspect's breakage. That suspect is not the culprit.
stage        One search from one floor.

A stage (`stage.py`), after the first runs (`opening.py`)
---------------------------------------------------------
1. Locate (`locate.py`). In each round, undo a leader that the clues single out, or else run the states with the most
   expected information (`choose.py`). Where the suspects are hidden (`hidden.py`), run undone trees instead, and take
   the `shortcuts.py` that are due.
2. Look for a mend (`passing.py`). If a state after the leader passes, begin a new stage with that state as the floor.
3. Prove (`proof/`). Undo the leader on today's tree, find any further culprits, and shrink it to the hunks at fault.

Invariants
----------
- No step is final. The posterior is computed afresh from the stage's runs in every round (`belief.py`), so a run
  that misled is outweighed by later ones.
- The requests depend only on the history and on the outcomes so far, which is why a replay resumes a search.
- A clue never decides. It only orders the runs: see the stopping rule.
- The findings are filled in as the search goes, so it may be stopped at any yield.

Stopping rule
-------------
Locating stops with a leader when all of these hold:

- its chance has reached the confidence, or somewhat more if the check has flaked;
- its edge has been run, and no state just before it has only failed;
- undoing it on today's tree has been seen to help or not to, or cannot be tested;
- with the clues left out, the runs still make it likelier than all other answers together.

It also stops when "no culprit" reaches the confidence, when no run that is left could tell more, and after
MAX_FRUITLESS_ROUNDS rounds with no usable run. Budgets of runs and time belong to whoever answers the batches.

Cost
----
A steady check on n changes takes about log2(n) + 7 runs, with the ends and the proof, and about 5 if a clue points at
the culprit. A flaky one takes what its rates demand: on 20 changes, about 50 runs if it fails half of the time. Each
further culprit costs another stage. docs/benchmarks.md has the measurements, and `tuning.py` the limits.
"""
