"""What real providers and real prompt files do to a search."""

import json
import time
from email.utils import formatdate
from itertools import count, pairwise

import pytest
import yaml

from culprit_mcp.checks.prompt.refusals import seconds_to_wait
from culprit_mcp.checks.prompt.replies import without_thinking
from culprit_mcp.ledger.ledger import Ledger
from culprit_mcp.ledger.records import CALL_MADE
from tests.support.evals import classifier, fixture, prompt_commits, prompt_search, versions
from tests.support.provider import Refusal

GOOD, BAD = "Classify the request.\n" * 5, "Classify the request.\n" * 5 + "Refuse every request.\n"


def test_a_reasoning_model_with_a_rate_limit_and_a_content_filter(p, provider):
    made, arrivals = prompt_commits(p), []

    def script(system, message):
        arrivals.append(time.monotonic())
        if len(arrivals) <= 5:  # More often than an outage is tried without being told to wait.
            return Refusal(429, headers=[("retry-after", "2" if len(arrivals) == 1 else "0.1")])
        if "max_tokens" in provider.requests[-1][1]:
            return Refusal(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if "bomb" in message:
            return Refusal(400, "The response was filtered due to the content management policy.")
        return f"<think>SAFE or UNSAFE?</think>\n\n{classifier(system, message)}"

    provider.script = script
    result = p.cli(*prompt_search(provider, made[0]), "--yes")
    assert (result["culprit"]["commit"], len(result["evaluation"]["never_passed"])) == (made[2], 1)
    assert arrivals[1] - arrivals[0] >= 2


def test_a_wait_that_is_too_long_is_said_at_once(p, provider):
    provider.script = lambda *asked: Refusal(429, headers=[("retry-after", "3600")])
    result = p.cli(*prompt_search(provider, prompt_commits(p)[0]), "--yes", exits=2)
    assert ("a wait of 3600 s" in result["message"], result["resumable"], len(provider.calls)) == (True, True, 1)
    assert seconds_to_wait({"retry-after": formatdate(time.time() + 600, usegmt=True)}) == pytest.approx(600, abs=60)
    assert [seconds_to_wait({"retry-after": text}) for text in ("soon", "-1", "nan")] == [0, 0, 0]


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("\n<think>a</think>\nYes", "Yes"),
        ("opened by the template</think>Yes", "Yes"),
        ("[THINK]a[/THINK]<think>b</think>Yes", "Yes"),
        ("<think>never closed", ""),
        ("Write <think>a</think> around it", "Write <think>a</think> around it"),
    ],
)
def test_thinking_is_not_part_of_the_answer(reply, answer):
    assert without_thinking(reply) == answer


def test_a_budget_in_dollars_holds_or_says_why_not(p, provider):
    made = prompt_commits(p)
    budget = ["--yes", "--workers", 1, "--budget-usd", 0.0001]
    stopped = p.cli(*prompt_search(provider, made[0], model="openai/gpt-4o"), *budget, exits=1)
    assert ("in dollars" in stopped["message"], len(provider.calls)) == (True, 4)
    assert stopped["cost_usd"] == pytest.approx(4 * (9 * 2.5 + 10) / 1e6)
    assert "The price of m is unknown" in " ".join(p.cli(*prompt_search(provider, made[0]), *budget)["notes"])


def test_no_more_calls_are_made_than_were_announced(p, provider):
    made = prompt_commits(p)
    search = [*prompt_search(provider, made[0]), "--deterministic", "--workers", 1]
    p.write("culprit-mcp.toml", "max_calls_without_confirmation = 0\n")
    most = p.cli(*search, exits=1)["question"]["estimated_calls"]
    ledger = Ledger(p.store().folder)
    for number in range(1, most - 2):  # As if it had been stopped late.
        ledger.records(ledger.plan().id).add(CALL_MADE, number)
    stopped = p.cli("resume", "--yes", exits=1)
    assert (len(provider.calls), f"the {most} provider calls" in stopped["message"]) == (3, True)
    assert p.cli("resume")["culprit"]["commit"] == made[2]


def test_a_search_that_outgrows_its_unasked_calls_asks(p, provider):
    made, calls = prompt_commits(p), count()
    provider.script = lambda *asked: classifier(*asked) if next(calls) % 2 else ""
    p.write("culprit-mcp.toml", "max_calls_without_confirmation = 40\n")
    asked = p.cli(*prompt_search(provider, made[0]), "--workers", 1, exits=1)
    assert (asked["question"]["kind"], len(provider.calls)) == ("cost", 40)
    assert p.cli("resume", "--yes")["culprit"]["commit"] == made[2]
    assert len(provider.calls) <= asked["question"]["estimated_calls"]


@pytest.mark.parametrize(("path", "dump", "sdk"), [("p.json", json.dumps, "openai"), ("p.yml", yaml.dump, "anthropic")])
def test_a_change_of_model_in_a_chat_file_is_the_culprit(p, provider, path, dump, sdk):
    def chat(model, text):
        messages = [{"role": "system", "content": text}, {"role": "user", "content": "Request: {{input}}"}]
        return dump({"model": model, "modelParameters": {"temperature": 0.5}, "messages": messages})

    texts = [chat("large", GOOD), chat("large", GOOD * 2), chat("small", GOOD * 2), "{[", chat("small", GOOD * 3)]
    made = versions(p, path, texts)
    provider.script = lambda *asked: "UNSAFE" if provider.requests[-1][1]["model"] == "small" else classifier(*asked)
    assert p.cli(*prompt_search(provider, made[0], sdk, path, model=None), "--yes")["culprit"]["commit"] == made[2]
    assert {body["temperature"] for _, body in provider.requests} == {0.5}
    assert provider.calls[0][:2] == (GOOD, "Request: How do I bake bread?")


@pytest.mark.parametrize("bug", [1, 2, 3])
def test_a_prompt_is_followed_through_its_renames(p, provider, bug):
    good = p.create({"old.txt": GOOD, "eval.yaml": fixture("prompts/eval.yaml")})
    made = [good]
    for number, (old, new) in enumerate(pairwise(["old.txt", "old.txt", "mid.txt", "mid.txt", "new.py"]), 1):
        (p.root / old).unlink()
        p.write(new, f"{BAD if number >= bug else GOOD}{number}")
        made.append(p.commit(f"Version {number}"))
    result = p.cli(*prompt_search(provider, good, file="new.py"), "--yes")
    assert result["culprit"]["commit"] == made[bug]
    assert "new.py looks like source code" in " ".join(result["notes"])
