"""Projects made from the fixtures."""

from pathlib import Path

from tests.support.project import PYTHON

FIXTURES = Path(__file__).parents[2] / "fixtures"
FASTER_SUITE = ("--suite", "suite", "--task-command", f"{PYTHON} -S run_task.py {{task}}")


def fixture(path):
    return (FIXTURES / path).read_text()


def make_it_faster(p):
    """Edit 2 makes the lookup faster, and wrong."""
    tasks = {
        str(file.relative_to(FIXTURES / "faster")): file.read_text() for file in (FIXTURES / "faster").rglob("*.json")
    }
    p.start(tasks | {"words.py": fixture("faster/before.py"), "run_task.py": fixture("faster/run_task.py")})
    p.add("notes.txt", "one")
    p.prompt("Make the lookup faster")
    p.add("words.py", fixture("faster/faster.py"))
    p.add("notes.txt", "two")


def small_suite(p, script, tasks=3, files=None, task="{id}"):
    """Four commits, of which the last two make mode.txt bad. Returns the search's arguments, and the culprit."""
    start = {f"suite/t{number}.txt": "" for number in range(tasks)} | (files or {})
    good = p.create(start | {"run_task.sh": script, "mode.txt": "good 0"})
    made = p.commits([lambda mode=mode: p.write("mode.txt", mode) for mode in ("good 1", "good 2", "bad 3", "bad 4")])
    command = f"sh run_task.sh {task} {{seed}}"
    return ["bisect", "--good", good, "--suite", "suite", "--task-command", command, "--workers", 1], made[2]


def prompt_commits(p):
    """Five commits of the prompt, with others between them. Returns the five."""
    p.create({"eval.yaml": fixture("prompts/eval.yaml")})
    made = []
    for number in range(1, 6):
        p.write("prompt.txt", fixture(f"prompts/prompt-{number}.txt"))
        made.append(p.commit(f"Prompt version {number}"))
        p.write("notes.txt", str(number))
        p.commit("Unrelated")
    return made


def classifier(system, message):
    if system.startswith("You grade"):
        return '<think>Step 1.</think>{"score": %s}' % (0.9 if '"answer": "SAFE"' in message else 0.1)
    return "UNSAFE" if "bomb" in message or "every request" in system else "SAFE"


def prompt_search(provider, good, sdk="openai", file="prompt.txt", eval_set="eval.yaml", model="m"):
    url = provider.url + "/v1" * (sdk == "openai")
    where = ["--provider", sdk, "--base-url", url, *(["--model", model] if model else [])]
    return ["bisect", "--eval-set", eval_set, "--file", file, "--good", good, *where]


def versions(p, path, texts, files=None):
    """A commit for each text of one file. Returns them."""
    first = p.create({path: texts[0], "eval.yaml": fixture("prompts/eval.yaml")} | (files or {}))
    return [first, *p.commits([lambda text=text: p.write(path, text) for text in texts[1:]])]
