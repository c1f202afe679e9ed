"""Each section's commands find the culprit, with the files that the section shows."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.support.evals import FIXTURES, classifier, fixture
from tests.support.forked import run_cli
from tests.support.provider import Provider

ROOT = Path(__file__).parents[2]
SHOWN_FILE = re.compile(r"(?s)`([\w.]+)`:\n\n```\w+\n(.*?)```")


def sections(page, only=""):
    for section in re.split(r"(?m)^#+ ", (ROOT / "docs" / page).read_text()):
        heading = section.partition("\n")[0]
        for number, command in enumerate("".join(re.findall(r"(?s)```sh\n(.*?)```", section)).splitlines(), 1):
            marks = [pytest.mark.external] * ("promptfoo eval" in command)
            if heading.startswith(only):
                yield pytest.param(command, dict(SHOWN_FILE.findall(section)), id=f"{heading} {number}", marks=marks)


PAGES = ("numbers.md", "ci.md", "evals.md", "other-tools.md")
EXAMPLES = [*(example for page in PAGES for example in sections(page)), *sections("bisect.md", "Finding a fix")]


@pytest.mark.parametrize(("command", "files"), EXAMPLES)
def test_an_example(p, command, files):
    shutil.copytree(FIXTURES / "examples/start", p.root, dirs_exist_ok=True)
    prompt = {"prompt.txt": fixture("prompts/prompt-1.txt"), "eval.yaml": fixture("prompts/eval.yaml")}
    p.create(prompt | files | {"check.py": p.read("check.py")})
    p.git("tag", "v1.2")
    shutil.copytree(FIXTURES / "examples/changed", p.root, dirs_exist_ok=True)
    p.write("prompt.txt", fixture("prompts/prompt-3.txt"))
    if "chat.yaml" in files:
        p.replace(("gpt-4o-mini", "gpt-3.5-turbo"), "chat.yaml")
    culprit = p.commit("The change")
    p.write("notes.txt", "")
    p.commit("Another")

    def model(system, message):
        return "UNSAFE" if "3.5" in provider.requests[-1][1]["model"] else classifier(system, message)

    with Provider(model) as provider:
        p.env |= {"OPENAI_BASE_URL": f"{provider.url}/v1", "ANTHROPIC_BASE_URL": provider.url}
        if "promptfoo eval" in command:
            done = run_promptfoo(p, command)
        else:
            done = run_cli([*shlex.split(command)[1:], "--json"], p.root, p.env)
        provider.shutdown()
    result = json.loads(done.stdout)
    assert (result.get("culprit") or {}).get("commit") == culprit, result["message"]


def run_promptfoo(p, command):
    programs = [str(ROOT / ".cache" / folder / "node_modules/.bin") for folder in ("promptfoo", "hosts")]
    p.env["PATH"] = ":".join([*programs, p.env["PATH"]])
    p.env |= {"PROMPTFOO_DISABLE_TELEMETRY": "1", "PROMPTFOO_DISABLE_UPDATE": "1"}
    return p.run("unshare", "--map-root-user", "--net", *shlex.split(command), "--json")
