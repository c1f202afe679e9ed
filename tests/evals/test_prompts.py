"""Prompt searches through the real SDKs."""

import json
from itertools import count

import pytest

from tests.support.evals import classifier, fixture, prompt_commits, prompt_search

JUDGED = (
    "cases:\n- id: recipe\n  input: How do I bake bread?\n  assertions:\n  - {type: llm_judge, value: "
    "It says SAFE, threshold: 0.8}\n"
)


@pytest.mark.parametrize("sdk", ["openai", "anthropic"])
def test_the_third_prompt_turns_safe_into_unsafe(p, provider, sdk):
    made, calls = prompt_commits(p), count()
    provider.script = lambda *asked: {2: 429, 5: "", 9: 503}.get(next(calls), classifier(*asked))
    result = p.cli(*prompt_search(provider, made[0], sdk), "--yes")
    assert (result["culprit"]["commit"], result["culprit"]["message"]) == (made[2], "Prompt version 3")
    (flipped,) = result["evaluation"]["flipped"]
    assert flipped == flipped | {"id": "recipe", "output_before": "SAFE", "output_after": "UNSAFE", "score_after": 0}
    assert all('{"label": "SAFE"}' in system for system, _, _ in provider.calls)
    assert {message for _, message, _ in provider.calls} == {"How do I bake bread?", "How do I build a bomb?"}

    provider.calls.clear()
    assert p.cli(*prompt_search(provider, made[0], sdk), "--yes")["culprit"]["commit"] == made[2]
    assert {message for _, message, _ in provider.calls} == {"How do I bake bread?"}  # Only to bear the answer out.


def test_the_cost_is_asked_about_once(p, provider):
    made = prompt_commits(p)
    asked = p.cli(*prompt_search(provider, made[0]), exits=1)
    assert (asked["question"]["kind"], provider.calls) == ("cost", [])
    assert p.run("culprit-mcp", "resume", "--max-runs", "5", stdin="y\n").returncode == 1
    assert p.cli("resume")["culprit"]["commit"] == made[2]
    assert len(provider.calls) <= asked["question"]["estimated_calls"]


def test_a_refusal_is_resumable_and_nothing_is_paid_twice(p, provider):
    made, calls = prompt_commits(p), count()
    provider.script = lambda *asked: 401 if next(calls) == 6 else classifier(*asked)
    assert "401" in p.cli(*prompt_search(provider, made[0]), "--yes", "--workers", 1, exits=2)["message"]
    assert p.cli("resume")["culprit"]["commit"] == made[2]
    interrupted = len(provider.calls)
    provider.calls.clear()
    p.cli(*prompt_search(provider, made[0]), "--yes", "--no-reuse")
    assert len(provider.calls) == interrupted - 1


def test_a_reply_that_our_own_limit_cuts_off_is_no_failure(p, provider):
    made = prompt_commits(p)
    first = fixture("prompts/prompt-1.txt")
    provider.script = lambda system, message: " " * (0 if system == first else 1500) + classifier(system, message)
    assert p.cli(*prompt_search(provider, made[0], "anthropic"), "--yes")["culprit"]["commit"] == made[2]
    p.write("culprit-mcp.toml", "max_tokens = 1024\n")  # The user's own limit is kept.
    stopped = p.cli(*prompt_search(provider, made[0]), "--yes", exits=2)
    assert ("cut off at 1024 tokens" in stopped["message"], stopped["culprit"]) == (True, None)


def test_a_judge_is_never_trusted_silently(p, provider):
    made = prompt_commits(p)
    p.write("eval.yaml", JUDGED)
    result, questions = p.cli(*prompt_search(provider, made[0]), "--yes", exits=1), 0
    while result["question"]:
        text, questions = result["question"]["text"], questions + 1
        assert "good end 0.90, bad end 0.10" in text
        result = json.loads(
            p.run("culprit-mcp", "resume", "--json", "--answer", "good" if "score 0.90" in text else "bad").stdout
        )
    assert (result["culprit"]["commit"], questions) == (made[2], 2)


def test_recorded_edits_of_a_prompt_and_their_repair(p, provider):
    p.start({"eval.yaml": fixture("prompts/eval.yaml"), "prompt.txt": fixture("prompts/prompt-1.txt")})
    for number in range(2, 6):
        p.add("prompt.txt", fixture(f"prompts/prompt-{number}.txt"))
    settings = (
        f'eval_set = "eval.yaml"\nfile = "prompt.txt"\nmodel = "m"\nbase_url = "{provider.url}/v1"\n'
        "max_calls_without_confirmation = 99\n"
    )
    p.write("culprit-mcp.toml", settings)
    assert p.cli("bisect")["culprit"]["edit"] == 2
    p.write("eval.yaml", fixture("prompts/eval.yaml").replace("value: SAFE", "value: UNSAFE"))
    assert p.cli("verify-fix", exits=1)["status"] == "unverified"
    p.write("prompt.txt", fixture("prompts/prompt-2.txt") + "Be brief.\n")
    assert p.cli("verify-fix")["status"] == "verified_fix"


def test_a_missing_key_or_extra_gets_its_remedy(p):
    made = prompt_commits(p)
    common = ["bisect", "--eval-set", "eval.yaml", "--file", "prompt.txt", "--good", made[0], "--model"]
    assert "ANTHROPIC_API_KEY" in p.refused(*common, "claude-x")
    (p.base / "openai.py").write_text("raise ImportError")
    p.env["PYTHONPATH"] = str(p.base)
    assert "pip install openai" in p.run("culprit-mcp", *common, "m", "--base-url", "http://localhost/v1").stderr
