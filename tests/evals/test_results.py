"""What a task's output, or a judge's reply, is taken to mean."""

import json

import pytest

from culprit_mcp.checks.prompt.scores import score_in
from culprit_mcp.checks.suite.task_result import read_task
from culprit_mcp.running.process import Exit
from culprit_mcp.running.stops import Outage
from culprit_mcp.running.worker import Execution

TRACEBACK = 'Traceback (most recent call last):\n  File "run.py", line 1, in <module>\n'


def outcome_of(stdout, code=0, stderr=""):
    try:
        return read_task(Execution(Exit(code, stderr + stdout, stdout, 0)), 1).outcome
    except Outage:
        return "outage"


@pytest.mark.parametrize(
    ("stdout", "code", "expected"),
    [
        ('{"passed": false}\nINFO flushed 3 spans\n', 0, "fail"),
        ('{"passed": false}\n{"level": "info", "error": "retrying", "passed": 3}\n', 0, "fail"),
        ('{\n  "passed": false,\n  "steps": [\n    {"passed": true}\n  ]\n}\ndone\n', 0, "fail"),
        ('Running...{"passed": false}', 0, "fail"),
        ('\ufeff\x1b[1m{"passed": false}\x1b[0m\r\n', 0, "fail"),
        ('{"passed": false}\n{"passed": true}\n', 1, "pass"),
        ('{"passed": true}\nstep two went wrong\n', 1, "fail"),
        ('{"tool": "search", "error": "no hits"}\nfound it elsewhere\n', 0, "pass"),
        ('{"passed": false}\nINFO wanted {"passed": true}, got {\'passed\': False}\n', 0, "fail"),
        ('expected {"passed": true}\n', 1, "fail"),
        ("tests: 3, passed: 3\n", 0, "pass"),
        ("{'passed': False}\n", 0, "skip"),
        ("{ passed: false, cost: 1 }\n", 0, "skip"),
        ('{"passed": true}\n{"passed": fal', 0, "skip"),
        ('{\n  "passed": false,\n  "steps": [\n    {"passed": true}\n  ],\n  "cost":', 0, "skip"),
        ('{"passed": "no"}\n', 0, "skip"),
        ('{"passed": null}\n', 0, "skip"),
        ('{"passed": fal', 139, "fail"),
        ('{"error": "it went away"}\nbye\n', 0, "outage"),
        ('{"passed": false, "error": "Error code: 400 - Your credit balance is too low"}', 0, "outage"),
        ('{"passed": false, "reason": "Incorrect API key provided"}', 0, "outage"),
        ('{"passed": false, "error": "wrong total"}', 0, "fail"),
        ('{"passed": false, "error": "NameError: name \'connection\' is not defined"}', 0, "fail"),
        ('{"error": "KeyError: \'provider\'"}', 0, "fail"),
    ],
)
def test_a_tasks_result(stdout, code, expected):
    assert outcome_of(stdout, code) == expected


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        *((own, "fail") for own in ("refunded $500, not $429", "The agent timed out after 30 steps", "got 503")),
        *((own, "fail") for own in ("item is unavailable", "wrong provider chosen", "over the sales quota", "$500")),
        *((theirs, "outage") for theirs in ("HTTP 502", "Request timed out.", "Connection error.", "429 rate limit")),
        *((theirs, "outage") for theirs in ("provider returned 503", "The model is overloaded", "read ECONNRESET")),
    ],
)
def test_a_tasks_own_error_is_no_outage(error, expected):
    assert outcome_of(json.dumps({"passed": False, "error": error})) == expected


@pytest.mark.parametrize(
    ("stderr", "expected"),
    [
        (f"{TRACEBACK}openai.AuthenticationError: Error code: 401", "outage"),
        (f"{TRACEBACK}anthropic.BadRequestError: Your credit balance is too low", "outage"),
        (f"{TRACEBACK}ValueError: no such tool", "fail"),
        (f"RateLimitError, trying again\n{TRACEBACK}AttributeError: no attribute 'run'", "fail"),
    ],
)
def test_a_crash_is_evidence_unless_the_provider_caused_it(stderr, expected):
    assert outcome_of("", 1, stderr) == expected


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ('{"score": 0.25}', 0.25),
        ('It meets 1 of 2 points.\n```json\n{\n  "reason": "1 of 2",\n  "score": "0.5"\n}\n```', 0.5),
        ('<think>Step 1: maybe {"score": 1}.</think>\n0', 0),
        ("1 thing is missing.</think>**Score:** 3/10", 0.3),
        ('<think>Perhaps {"score": 1}', None),
        ("Step 1: the answer is wrong.", None),
        ('{"score": 7}', None),
        ('{"score": -1}', None),
        ('{"score": true}', None),
    ],
)
def test_a_judges_score(reply, score):
    assert score_in(reply) == score
