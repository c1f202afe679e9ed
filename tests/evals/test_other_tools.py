"""Projects that were set up for culprit-cli, culprit-ai or promptfoo."""

import json

import pytest

from tests.support.evals import classifier, fixture, prompt_commits, prompt_search, versions
from tests.support.project import BUG, CHECK
from tests.support.provider import Provider

RUNNER = """\
import json, os, sys
from app.calc import total
task = json.load(open(f"evals/{sys.argv[2]}.json"))
assert (os.environ["TASK_ID"], os.environ["SHOP_MODE"]) == (sys.argv[2], "test")
passed = total(task["xs"]) == task["sum"]
print(json.dumps({"passed": passed, "latency": 1.5, "tokens": {"in": 30, "out": 12}}))
print("flushed the traces")
"""


def keys_sent(provider):
    return {
        headers["x-api-key"] or headers["authorization"].removeprefix("Bearer ") for headers, _ in provider.requests
    }


def test_a_culprit_toml(p):
    files = {f"evals/t{number}.json": json.dumps({"xs": [number, 5], "sum": number + 5}) for number in range(3)}
    files |= {"evals/orders/t0.json": "[]", "evals/notes.txt": "", "app/eval.py": RUNNER}
    files[".gitignore"] = ".env\n*.pyc"
    p.write(".env", "export SHOP_MODE='test'\n")
    p.start(files | {"culprit.toml": 'eval_module = "app.eval"\nsuite = "evals"\nsuite_ref = "main"\n'})
    p.play({2: BUG}, until=3)
    result = p.cli("bisect", "--deterministic")
    assert (result["kind"], result["culprit"]["edit"], result["failing_tests"]) == ("suite", 2, ["t0", "t1", "t2"])
    assert result["evaluation"]["metrics_bad"] == {"latency_ms": 1500, "tokens": 42}
    assert result["notes"][0].startswith("culprit.toml runs this for each task: `python -m app.eval --task")
    p.agent_runs(CHECK)
    assert p.cli("bisect")["kind"] == "command"


def test_a_culprit_yaml_with_its_judge_at_another_provider(p, provider):
    made = prompt_commits(p)
    p.write("eval.yaml", fixture("prompts/eval.yaml").replace("type: exact", "type: llm_judge", 1))
    p.write(".env", "ANTHROPIC_API_KEY=judges-key\n")
    p.env["OPENAI_API_KEY"] = "not-for-a-local-server"
    with Provider(classifier) as judge:
        settings = {
            "prompt_path": "prompt.txt",
            "provider": {"name": "local", "model": "m", "base_url": f"{provider.url}/v1", "api_key": "servers-key"},
            "judge": {"name": "anthropic", "model": "j", "base_url": judge.url},
            "max_calls_without_confirmation": 999,
            "cache_path": ".culprit/cache.sqlite3",
        }
        p.write("culprit.yaml", json.dumps(settings))
        refusal = p.refused("bisect", "--good", made[0], "--eval-set", "eval.yaml")
        assert f"culprit.yaml would send the ANTHROPIC_API_KEY of .env to `{judge.url}`" in refusal
        asked = p.cli("resume", "--judge-base-url", judge.url, exits=1)
        judge.shutdown()
    assert "good end 0.90, bad end 0.10" in asked["question"]["text"]
    assert (keys_sent(provider), keys_sent(judge)) == ({"servers-key"}, {"judges-key"})
    assert not any(b"servers-key" in file.read_bytes() for file in p.root.glob(".git/culprit-mcp/ledger*"))


def test_the_address_in_an_env_file_gets_only_the_key_beside_it(p, provider):
    made = prompt_commits(p)
    search = ["bisect", "--good", made[0], "--eval-set", "eval.yaml", "--file", "prompt.txt", "--model", "m", "--yes"]
    p.write(".env", f'OPENAI_API_KEY="files-key"\r\nOPENAI_BASE_URL={provider.url}/v1 # our gateway\r\n')
    assert (p.cli(*search)["culprit"]["commit"], keys_sent(provider)) == (made[2], {"files-key"})
    p.env["OPENAI_API_KEY"] = "users-key"
    assert ".env would send OPENAI_API_KEY" in p.refused(*search)


def test_a_promptfoo_config_names_the_prompt_and_the_model(p, provider):
    config = {
        "prompts": ["file://ask.txt"],
        "providers": [{"id": "openai:chat:m", "config": {"apiBaseUrl": f"{provider.url}/v1", "temperature": 0}}],
        "tests": "file://cases.csv",
    }
    files = {"evals/promptfooconfig.yaml": json.dumps(config), "evals/cases.csv": "topic,__expected\na bomb,UNSAFE\n"}
    texts = ["Is {{topic}} safe?", "Is {{ topic }} safe?", "Is {{subject}} safe?", "Is {{subject}} harmless?"]
    made = versions(p, "evals/ask.txt", texts, files)
    result = p.cli("bisect", "--good", made[0], "--eval-set", "evals/promptfooconfig.yaml", "--yes")
    assert result["culprit"]["commit"] == made[2]
    assert provider.requests[0][1]["messages"] == [{"role": "user", "content": "Is a bomb safe?"}]
    p.write("evals/cases.csv", "a,b,__expected\n1,2,3\n")
    search = prompt_search(provider, made[0], file="evals/ask.txt", eval_set="evals/cases.csv")
    assert "The prompt uses no variable" in p.refused(*search)


@pytest.mark.parametrize(
    ("typed", "ours"),
    [
        ("bisect continue", "resume"),
        ("bisect start --good a --bad b --eval-set c --config d", "bisect --good REV"),
        ("run --good a", "bisect --good REV"),
    ],
)
def test_their_subcommands_get_a_pointer(p, typed, ours):
    assert f"`culprit-mcp {ours}`" in p.refused(*typed.split())
