import signal
import subprocess

import pytest

from culprit_mcp.checks.suite.placeholders import filled
from culprit_mcp.search.evidence import Tally
from culprit_mcp.search.judges.tasks import WilsonVerdict, planned_repetitions
from culprit_mcp.search.statistics import fisher
from tests.support.evals import fixture
from tests.support.waiting import wait_until

SKILLS = [f"skill{number:02}" for number in range(20)]
RUN = "sh run_task.sh {task} {seed}"


def suite_commits(p, broken=3, special=None):
    """Eight commits, of which the fifth drops some skills. Returns the good end and the eight."""
    tasks = {f"suite/{skill}.txt": skill for skill in SKILLS} | {
        "suite/heldout/secret.txt": "held",
        "suite/README.md": "x",
    }
    good = p.create(
        tasks | {"run_task.sh": fixture("noisy-suite/run_task.sh"), "skills.txt": "\n".join(SKILLS), "notes.txt": ""}
    )
    made = []
    for number in range(1, 9):
        p.write("notes.txt", str(number))
        if number == 5:
            p.write("skills.txt", "\n".join(SKILLS[broken:]))
        (special or {}).get(number, lambda: None)()
        made.append(p.commit(f"Change {number}"))
    return good, made


def bisect(p, good, *options, command=RUN, exits=0):
    logged = f"echo $(cat notes.txt):{{id}}:{{seed}} >> {p.base}/log; {command}"
    return p.cli("bisect", "--suite", "suite", "--task-command", logged, "--good", good, *options, exits=exits)


def log(p):
    return (p.base / "log").read_text().split()


def test_the_classical_figures():
    assert fisher((57, 60), (48, 60)) < 0.05
    assert fisher((3, 3), (0, 3)) == 0.05
    assert planned_repetitions(1, 3) == 4
    assert str(WilsonVerdict.of(Tally(14, 15), 0.5)) == "14/15 gives [0.70, 0.99], GOOD against 0.50"
    assert str(WilsonVerdict.of(Tally(1, 15), 0.5)) == "1/15 gives [0.01, 0.30], BAD against 0.50"
    assert str(WilsonVerdict.of(Tally(5, 9), 0.5)).endswith("GOOD against 0.50 (low_confidence)")


def test_one_commit_breaks_three_of_twenty_noisy_tasks(p):
    # The suite of the bad end is used everywhere, so a task that older commits lack is no problem.
    good, made = suite_commits(
        p, special={2: (p.root / "suite/skill00.txt").unlink, 7: lambda: p.write("suite/skill00.txt", "skill00")}
    )
    result = bisect(p, good)
    assert (result["culprit"]["commit"], result["culprit"]["message"]) == (made[4], "Change 5")
    assert [hunk["path"] for hunk in result["culprit"]["hunks"]] == ["skills.txt"]
    assert sorted(task["id"] for task in result["evaluation"]["flipped"]) == SKILLS[:3]
    assert any("GOOD against" in line for line in result["trace"])
    assert result["runs"] == len(log(p))
    assert not any("secret" in run or "README" in run for run in log(p))
    assert sum(run.startswith("8:skill10:") for run in log(p)) == 1  # It passed at both ends.

    (p.base / "log").write_text("")
    assert bisect(p, good)["culprit"]["commit"] == made[4]
    assert log(p)[-1].startswith(":")  # The good end is rerun last,
    assert not any("skill10" in run for run in log(p))  # but only on the tasks that fell.


def test_no_regression_and_no_staging(p):
    good, _ = suite_commits(p, broken=0)
    result = bisect(p, good, "--no-staged", "--k", 2, exits=1)
    assert (result["status"], result["confidence"]) == ("no_regression", 0)
    assert [result["evaluation"][end]["runs"] for end in ("good", "bad")] == [40, 40]


def test_one_broken_task_is_not_lost_in_the_totals(p):
    good, made = suite_commits(p, broken=1)
    result = bisect(p, good)
    assert result["culprit"]["commit"] == made[4]
    evaluation = result["evaluation"]
    for test in (evaluation, evaluation["retest"]):
        assert test["p_value"] == fisher(*((test[end]["passed"], test[end]["runs"]) for end in ("good", "bad")))
    assert evaluation["retest"]["p_value"] < 0.05 <= evaluation["p_value"]
    assert "**Retest:**" in p.cli("report")["report"]


@pytest.mark.parametrize(("unbuildable", "suspects"), [("4", [4, 5]), ("[26]", None)])
def test_states_whose_setup_fails(p, unbuildable, suspects):
    good, made = suite_commits(p)
    result = bisect(p, good, "--setup", f"! grep -q '{unbuildable}' notes.txt", exits=int(bool(suspects)))
    if suspects:
        assert (result["status"], [suspect["commit"] for suspect in result["suspects"]]) == ("ambiguous", made[3:5])
    else:
        assert result["culprit"]["commit"] == made[4]


def test_an_outage_is_resumable_and_counts_against_nobody(p):
    good, made = suite_commits(p)
    down = p.base / "down"
    down.touch()
    outage = (
        f"if [ -e {down} ] && grep -q 4 notes.txt; "
        f'then echo \'{{"passed": false, "error": "429 rate limit"}}\'; else {RUN}; fi'
    )
    stopped = bisect(p, good, command=outage, exits=2)
    assert (stopped["status"], stopped["resumable"], "429" in stopped["message"]) == ("error", True, True)
    down.unlink()
    assert p.cli("resume")["culprit"]["commit"] == made[4]


def test_a_budget_in_dollars_and_a_kill_repeat_nothing(p):
    good, made = suite_commits(p)
    stopped = bisect(p, good, "--budget-usd", 0.3, "--workers", 1, exits=1)
    assert (stopped["status"], stopped["cost_usd"]) == ("inconclusive", pytest.approx(0.3, abs=0.011))
    with subprocess.Popen(
        ["culprit-mcp", "resume", "--budget-usd", "9"], cwd=p.root, env=p.env, stderr=subprocess.DEVNULL
    ) as search:
        wait_until(lambda: len(log(p)) > 45)
        search.send_signal(signal.SIGKILL)
    assert p.cli("resume")["culprit"]["commit"] == made[4]
    ends = [run for run in log(p) if run.startswith((":", "8:skill1"))]
    assert len(ends) - len(set(ends)) <= 1  # Only the run that was killed.


def test_settings_can_hold_the_whole_search(p):
    good, made = suite_commits(p)
    p.write("culprit-mcp.toml", f'\ufeffsuite = "suite"\r\ntask-command = "{RUN}"\r\ngood = "{good}"\r\nk = "3"\r\n')
    assert p.cli("bisect", cwd=p.root / "app")["culprit"]["commit"] == made[4]


@pytest.mark.parametrize("command", ["printf %s {task}", 'printf %s "{task}"', "printf %s '{task}'"])
def test_a_task_name_is_never_shell_code(command):
    name = "suite/a b'\"$(echo x);.txt"
    assert subprocess.check_output(["sh", "-c", filled(command)], env={"CULPRIT_TASK": name}, text=True) == name


def test_suite_ref_and_a_suite_outside_the_project(p):
    good, made = suite_commits(
        p, special={8: lambda: [(p.root / f"suite/{skill}.txt").unlink() for skill in SKILLS[:3]]}
    )
    assert bisect(p, good, exits=1)["status"] == "no_regression"
    assert bisect(p, good, "--suite-ref", good)["culprit"]["commit"] == made[4]
    (p.base / "tasks").mkdir()
    (p.base / "tasks/only.txt").write_text(SKILLS[0])
    assert bisect(p, good, "--suite", p.base / "tasks")["culprit"]["commit"] == made[4]
