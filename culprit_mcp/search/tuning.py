"""Every tuned number of the search, with its reason. The weight of a clue is with that clue, in `histories/priors/`.

These are judgements, so each says what it trades. Changing one changes the runs that a search asks for: check the
effect with `make benchmarks PARTS="calibration suites"`, and refresh tests/engine/pinned_runs.
The terms are defined in `strategy/__init__.py`. Information is measured in nats.
"""

import math
from typing import NamedTuple

# --- The model: hypotheses and undone trees ---

# The prior of "no change is to blame". More clears a flaky check sooner, and makes every real culprit cost more runs.
NO_CULPRIT = 0.15
# How often undoing the true culprit on today's tree is enough. It is not when there is a second one.
CURE_RATE = 0.9
# If it is enough, how often a tree that undoes it does pass. Undoing other changes with it can spoil the cure.
CURE_HOLDS = 0.99
# How often undoing an innocent change helps too, as when it made use of the one that is at fault.
FALSE_CURE = 0.003
# The same among hidden suspects. It is lower, since there the change whose undoing helps is called the culprit.
HIDDEN_FALSE_CURE = 1e-4

# --- The model: failure rates ---


class Beta(NamedTuple):
    """The prior of a failure rate, as if so many passes and failures had been seen."""

    passes: float
    failures: float


class KindOfCheck(NamedTuple):
    """The priors of the failure rates before the culprit and after it."""

    before: Beta
    after: Beta | None  # None if it is the very same rate.
    least_rise: float = 0


# These are not quite 0 and 1, so that evidence which fits no kind still ranks the hypotheses.
NEVER = Beta(1e6, 1e-3)
ALWAYS = Beta(1e-3, 1e6)
# Any rate. The extremes are a little less likely, since they have kinds of their own.
SOMETIMES = Beta(1.5, 1.5)
# A check that failed most of the time would not have been put up with.
SELDOM = Beta(3, 1)
STEADY = KindOfCheck(NEVER, ALWAYS)
NEWLY_FLAKY = KindOfCheck(NEVER, SOMETIMES)
ALREADY_FLAKY = KindOfCheck(SELDOM, ALWAYS)
# Smaller rises are left out, since they would take hundreds of runs to tell from none.
FLAKIER = KindOfCheck(Beta(2, 1), Beta(1, 1.5), least_rise=0.2)
ALWAYS_FAILED = KindOfCheck(ALWAYS, None)
ALWAYS_FLAKY = KindOfCheck(Beta(1, 1), None)
# A task that the culprit left alone. Unlike a command that is searched, it may hardly ever fail.
UNTOUCHED = KindOfCheck(Beta(1.2, 0.8), None)

# The chance that a command is steady. More makes that case cheaper, and a flaky one likelier to be taken for it. Far
# more than a third are, but at this value the flaky ones alone are answered wrongly no more than 1% of the time.
STEADY_BY_DEFAULT = 0.33
# In a history of commits, whose tests were finished and kept green. This saves one run.
STEADY_IN_COMMITS = 0.5
# For a further fault of a check that has been steady all through the search for the first.
STEADY_AFTER_A_SEARCH = 0.9
# After the command was seen to pass and to fail on the same files. Something else may have changed between the two.
STEADY_AFTER_A_FLAKE = 0.05
# How the rest is shared.
FLAKY_COMMANDS = {NEWLY_FLAKY: 0.5, ALREADY_FLAKY: 0.2, FLAKIER: 0.3}
# The weights for one task of a suite. Tasks are noisy, so a steady one gets much less.
TASK_RISES = {STEADY: 0.15, NEWLY_FLAKY: 0.1, ALREADY_FLAKY: 0.1, FLAKIER: 0.15}
# The rest: the task was untouched by the culprit, and looked worse by chance.
TASK_UNTOUCHED = 0.5
# A culprit that touches no task looks just like no regression, and no runs can rule it out. So its prior is kept this
# many times below the doubt that the user accepts.
UNTOUCHED_MARGIN = 20

# --- Locating: when to stop ---

# A flaky check is now and then taken for a steady one, and blamed wrongly. So once it has shown itself, the accepted
# doubt is divided by this, which keeps the wrong answers of all flaky checks together within the stated share.
FLAKY_CAUTION = 2.5
# A clue never decides: the runs alone must make the answer likelier than all others together.
CHANCE_WITHOUT_CLUES = 0.5
# So many rounds in a row with no pass and no failure like today's end a search of a history that cannot be tested.
MAX_FRUITLESS_ROUNDS = 40
# The suspects are the fewest nodes that hold this share of the chance. More would bring in many unlikely ones.
SUSPECTS_SHARE = 0.95

# --- Locating: which states to run ---

# Less information than this is rounding noise.
WORTHWHILE_GAIN = 1e-7
# Gains and chances are ranked to this many decimals. The last ones differ between processors, and must not break a tie.
DECIMALS_RANKED = 10
# In filling a batch, only so many combinations of its outcomes are weighed, since they double with each run,
MAX_OUTCOME_PATTERNS = 16
# and none that is less likely than this.
NEGLIGIBLE_PATTERN = 1e-6
# A state that an earlier search ran costs nothing, so it is taken even if the best one tells this many times more.
STORED_RUN_ADVANTAGE = 3
# The chance that a new state is usable. It is below 1, which favours going back to a state and keeps the steps few.
UNSEEN_STATE_USABLE = 0.9
# A tree is taken for half-finished when a usable result is less likely than not.
BROKEN_BELOW = 0.5
# Half-finished states come in stretches. This is the chance that one goes on for one more state.
STRETCH_GOES_ON = 0.75
# Between two half-finished states a usable one is this much less likely still, since they may be one stretch.
BETWEEN_BROKEN_STATES = 0.5
# Below this chance of a usable result, a tree is not run again. Lower is more patient with unrelated flakes.
EXHAUSTED = 0.02
# A state that was never run keeps a chance above that, so it is tried when nothing else is left.
LEAST_UNSEEN_USABLE = 2 * EXHAUSTED
# A waiting first run is dropped once the chance on one side of its state is under this: it could tell nothing new.
ONE_SIDED = 0.002
# A state is run again only if this share of the doubt is that some run was luck. Less repeats more, and earlier.
LUCK_WORTH_A_REPEAT = 0.25
# A leader is undone at once if its odds against all other changes reach this. Below, halving them saves more runs,
ODDS_FOR_AN_EARLY_PROOF = 0.5
# and so it does if the leader is not this many times likelier than the next, as when few changes are left.
LEAD_OF_A_CLUE = 1.5
# With an old end that the user vouches for, it is only run if nothing has passed after this many rounds.
ROUNDS_WITHOUT_THE_OLD_END = 3
# Above this chance the leader's edge is run at once. It is needed in the end, and tells about the rates meanwhile.
LEADER_FOR_EDGE = 0.6
# Above this chance, undoing the leader replaces repeating a passing state. It tells as much, and is the proof too.
LEADER_FOR_PROOF = 0.5

# --- Locating: suspects that half-finished states hide ---

# Above this chance, a leader with an unusable edge is worth undoing. Below it, other states may yet clear it.
LEADER_FOR_UNDO = 0.2
# Up to so many suspects, a run for each costs little more than halving them.
FEW_SUSPECTS = 8
# A suspect with this chance is undone before looking whether today's failure hides an earlier fault.
SUSPECT_BEFORE_A_MASK = 0.2
# Of more suspects, the hunks of so many that the clues favour are tried, after so many trees gave no result.
FAVOURITES = 6
TREES_FOR_A_REFACTOR = 6
# Hunks are tried only when "no culprit" is down to this, since a flaky check would pass for a cure.
NO_CULPRIT_DISMISSED = 0.05
# One odd run may be a flake, so it takes this many states to believe in a half-finished stretch.
STATES_FOR_A_STRETCH = 2
# The chance of a usable run is below this right beside a half-finished state, and above it a step further.
LIKELY_BROKEN = 0.3
# More suspects than this are not undone. The runs grow with their number, and so do the conflicts.
MAX_HIDDEN_SUSPECTS = 64
# The chance that today's tree without one change is usable. Later work may need it, so a state is a better bet.
UNDO_USABLE = 0.85
# The same for each further change that is undone with it, which slightly favours small groups.
FURTHER_UNDO_USABLE = 0.97
# The chance that whatever spoiled one undone tree also spoils another that undoes all the same changes.
SPOILED_AGAIN = 0.9
# An undone tree is repeated up to this confidence, which is above the default so that it can carry a search there.
UNDO_SETTLED = 0.999
# With less information than this, an undone tree only refines the rates, and does not separate the suspects.
TELLING_UNDO = 0.01

# --- Settling whether one tree is free of the failure ---

# The prior of a cure when nothing speaks for it or against it.
EVEN_ODDS = 0.5
# A wrong "no" only forgoes a proof or a smaller set of hunks, so it needs less certainty: a chance this low,
SETTLED_AS_BAD = 0.1
# and this many times below the prior, so that a low prior alone does not settle it.
SETTLED_BELOW_PRIOR = 4
# A rate between the old and the new one may never settle, so after this many runs the likelier side is taken.
ENOUGH_RUNS = 40
# This bounds the looks also when few of them are usable, or when they go to the ends.
MAX_SETTLING_LOOKS = 100
# Where other trees could answer just as well, one with less than this chance of a usable run is given up.
WORTH_ANOTHER_TRY = 0.2
# Up to so many runs go to the tree itself. After that the ends keep pace, since it is compared with their rates.
RUNS_BEFORE_THE_ENDS = 2

# --- Looking for states that pass ---

# The states that are tried before the answer is "never passed". More would find a shorter passing stretch.
MAX_SCANNED = 40
# The same for a state that fails, in a search for a fix.
MAX_SCANNED_FOR_A_FAILURE = 16
# The prior that a state after the culprit passes. In general it is so low that one pass of a flaky check is luck.
UNEXPECTED_PASS = 0.005
# Where the diffs hint at a mend, fewer passes show it.
HINTED_PASS = 0.1
# The new states that are run in looking for a mend. Even a search whose answer is right pays for them.
MAX_MEND_LOOKS = 6
# Of those, how many may go to one stretch. More than one is needed only when they are half-finished.
MAX_LOOKS_IN_A_STRETCH = 3
# With no hint of where a mend is, the middle and the two quarters are tried.
SPOT_CHECKS = 3
# The states that are tried as a start for late tests. Each costs a merge, and the first that takes them is used.
MAX_STARTS_TRIED = 200

# --- The proof. Each limit trades runs for a fuller answer. ---

# Repeats of a proof that failed in another way. They rule out a flake before the costly search for what else is wrong.
PROOF_RETRIES = 2
# With a check that has been steady, a smaller set of hunks is taken at this confidence. That is about one pass.
SURE_OF_HUNKS = 0.9
# The hunks of a culprit that are undone one at a time, before groups of them are tried.
MAX_SINGLE_HUNKS = 12
# The same when undoing all of them left the very same failure, before further culprits are looked for.
SINGLE_HUNKS_BEFORE_OTHERS = 3
# In betting on one hunk, so many groups may break something else before the bet is given up.
MAX_SPOILED_BETS = 3
# The trials for shrinking a set of hunks. One hunk of n takes about 2·log2(n), but the worst case is quadratic.
MAX_HUNK_QUESTIONS = 60
# The new trees that are run in looking for the pieces at fault among hidden suspects.
MAX_GROUPS_RUN = 40
# The pieces that are considered there. Each costs a trial merge.
MAX_PIECES = 300
# A group of pieces this small is tried one by one, since halving it would save no run.
TRIED_ONE_BY_ONE = 3
# With more hunks than this among several suspects, whole changes are ruled out first.
MAX_HUNKS_TOGETHER = 64
# Pairs are tried among at most so many changes, which makes ten trials.
MAX_PAIRED = 5
# The further culprits that are looked for. Each costs a search of its own.
MAX_OTHERS = 4
# How often the blame may pass to a later change that wrote the fault again. Each time the hunks are shrunk anew.
MAX_COMEBACKS = 3
# The later changes that are tried for that, latest first.
MAX_LATER_WRITERS = 4

# --- Reading a command's runs ---

# "It passes now" means that a failure at least this frequent would have shown. At 99% that takes 17 passes.
RAREST_FAILURE = 0.25
# So many failures that all differ show that the output holds something random. Two may just be two faults.
FAILURES_FOR_RANDOM_OUTPUT = 3
# A failure moves from test to test if none of them shows it in more than this share of the failing runs.
MOVES_UP_TO = 0.7
# If tests come and go at the old end too, it takes a wider spread: a new flake and an old one get half each.
MOVES_AMONG_FLAKES_UP_TO = 0.34
# When other states fail in another way, today's failure must show this often, lest it was the odd one out.
TARGET_LEAD = 2
# If today's tree has failed in another way too, it must lead by this many runs.
CONTESTED_TARGET_LEAD = 3
# Waiting for a failure that only other states showed gets this share of the runs that "it passes now" takes.
RARER_FAILURE_EFFORT = 0.5
# The prior that a state is half-finished. More gives up sooner on one that fails in another way.
BROKEN_STATES = 0.2
# The rate of an unrelated failure that was seen to come and go on one tree. It is high, so such states are retried.
KNOWN_FLAKE_RATE = 0.45
# The rate of one that was not. It is low, so two such runs give a state up.
UNKNOWN_FLAKE_RATE = 0.05

# --- Reading the runs of a suite or an eval set ---

# The conventional level of significance.
ALPHA = 0.05
# The fewest runs at each end with which the ends can differ at that level: 3/3 against 0/3 gives exactly 0.05.
LEAST_RUNS_AT_AN_END = 4
# The search runs only so many of the tasks that fell. Each further one costs as much, and tells less.
TELLING_TASKS = 8
# A task whose pass rate fell this far is tested again, even if the totals hide it. One run in three is enough.
LEAST_FALL = 0.3
# Unless another fell much further.
SHARE_OF_THE_FURTHEST_FALL = 0.5
# The retest ends after so many rounds, though a task may still look fallen.
RETEST_ROUNDS = 6
# Or once its new runs show no sign of a fall. At 0.5, a real one would be dropped too often.
HOPELESS_P_VALUE = 0.85
# In a noisy suite, a task needs so many passes today before the answer is that nothing fell.
PASSES_THAT_CLEAR_A_TASK = 2
# A search gives up when so many tasks fail at the old end, and none passes. If a fifth can pass, that has a 3% chance.
FAILURES_BEFORE_GIVING_UP = 16
# Or when so many crash in the same way.
CRASHES_BEFORE_GIVING_UP = 3
# The fewest runs at each end in a round. With six, one stray result still leaves it significant.
RETEST_RUNS = 6
# A result that was cut off or unreadable may be chance, so a task gets this many tries.
TRIES_FOR_A_RESULT = 3

# --- Verifying a repair ---

# Later attempts need no more evidence than this one.
STRICTEST_ATTEMPT = 10

# --- Reruns that notice an outage. Odds are logarithms. ---

# A state is presumed unchanged, so modest odds confirm that,
ODDS_UNCHANGED = math.log(10)
# and it takes long odds to show a change, which throws the search's runs away.
ODDS_CHANGED = -math.log(1000)
# The runs that one state gets for this. They are paid on top of every search.
MAX_RERUNS = 24
# With many tasks it still gets this many rounds, so that one bad round does not decide.
LEAST_RERUN_ROUNDS = 4
# So many failures in a row, of tasks that passed before, are taken for an outage.
TRIES_FOR_A_PASS = 16

# --- A measured number: the model. Variances are in units of one warm run's. ---

# How far the drift may walk from one run to the next, each with its prior weight. Without 0, every run needs a partner.
DRIFTS = {0: 0.35, 0.1: 0.35, 1: 0.2, 100: 0.1}
# What the first run after a checkout may add: nothing, a cold cache, or a whole build.
COLD_VARIANCES = (0, 100, 1e5)
# A run this many standard deviations from the others is a spike. Less would cut off ordinary noise, and hide it.
SPIKE = 3.8
# The noise must be known from so many repeats before that is judged,
REPEATS_FOR_A_SPIKE = 8
# and more than this share of the runs are no spikes, but how the check behaves.
MOST_SPIKES = 0.25
# An interval's bound is cut off here. With hardly any runs it would overflow.
LARGEST_LOG_RATIO = 20

# --- A measured number: the strategy ---

# Two equal numbers may be chance, if a number has few values. Three at each end seldom are.
LEAST_LOOKS_AT_AN_END = 3
# "Nothing moved" means that a rise of this many standard deviations would have shown. Half takes 4 times the runs.
VISIBLE_RISE = 1.3
# However noisy the number, a rise of this share is looked for. A few spikes make the noise seem larger than it is.
ALWAYS_VISIBLE_RISE = 0.07
# No one question gets more looks than this.
MOST_LOOKS = 30
# In finding one shift, so many times as many repeats are made before the rise is called a creep.
PATIENCE_IN_LOCATING = 2
# A span is split once it has risen with this chance. Less goes down more wrong halves, and more repeats each step.
RISE_WORTH_A_SPLIT = 0.93
# Spans are ranked by their rise plus this many standard errors, so that one which was hardly run is not forgotten.
HOPE = 1.5
# A search starts again at most this often, after a shift that was luck or that was taken back.
MAX_SHIFTS_DROPPED = 6
# A further rise, which nobody asked about, is followed up while it has this chance.
RISE_WORTH_A_LOOK = 0.95
# The two sides of a shift are run side by side at least this often.
LEAST_TURNS_AT_A_SHIFT = 2
# A shift is the best of about this many spans that were looked at closely, so its doubt is multiplied by that.
SPANS_PICKED_FROM = 8
# A further shift is named if it is at least this share of the largest. An exact number moves with most changes.
LEAST_OTHER_SHIFT = 0.1
# Hunks are enough if undoing them gives back this share of the shift. Two hunks of equal cost are then both needed.
MOST_OF_A_SHIFT = 0.7
# The chance at which that is taken as known.
SURE_OF_A_SHARE = 0.95
# A repair is accepted while it has this chance of lacking no more than the tolerance. More refuses half-repairs more
# surely, and takes more runs of a true one.
MAY_BE_WHOLLY_BACK = 0.3
