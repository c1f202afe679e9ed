"""A real git repository in which a scripted agent works, reporting to the real hook."""

import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

from shadow import adapters
from shadow.project import find_project
from shadow.recorder import Recorder
from shadow.store import Store
from tests.support.forked import run_cli

PYTHON = shlex.quote(sys.executable)
CHECK = f"{PYTHON} -S check.py"
CALC = "app/calc.py"
SOURCE = (
    "def total(xs):\n    return sum(xs)\n\n\n"
    + "".join(f"def step{i}():\n    size = {i}\n    return size\n\n\n" for i in range(45))
    + "def largest(xs):\n    return max(xs)\n\n\n\n\n# tail\n"
)
ASSERTS = (
    "from app.calc import largest, total\n"
    "assert total([1, 2, 3]) == 6, 'wrong total'\n"
    "assert largest([1, 2, 3]) == 3, 'wrong largest'\n"
)
BUG = ("return sum(xs)", "return len(xs)")
SECOND_BUG = ("return max(xs)", "return min(xs)")
HALF_DONE = ("# tail\n", "def unfinished(\n")


def undone(change):
    return change[::-1]


def harmless(number):
    return (f"size = {number}\n", f"size = {number} * 1\n")


class Project:
    def __init__(self, base):
        self.base = Path(base).resolve()
        self.root, self.home, self.counter = self.base / "my project", self.base / "home", self.base / "runs"
        for folder in (self.root, self.home, self.base / "tmp"):
            folder.mkdir(exist_ok=True)
        self.counter.touch()
        self.env = {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "HOME": str(self.home),
            "TMPDIR": str(self.base / "tmp"),
            "LANG": "C.UTF-8",
        }
        # Python source that counts a run, outside the tree.
        self.count = f"open({str(self.counter)!r}, 'a').write('.')\n"
        self.source, self.session, self.edits, self.turn = CALC, "s1", 0, 0

    def run(self, *argv, stdin="", cwd=None, timeout=180):
        options = {"capture_output": True, "text": True, "errors": "replace", "timeout": timeout}
        return subprocess.run(list(map(str, argv)), cwd=cwd or self.root, env=self.env, input=stdin, **options)

    def git(self, *args, cwd=None):
        # Maintenance costs a process for each commit, and newer versions leave it running in the background.
        settings = ("-c", "user.name=Dev", "-c", "user.email=dev@example.com", "-c", "maintenance.auto=false")
        done = self.run("git", *settings, *args, cwd=cwd)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, message):
        self.git("add", "-A")
        self.git("commit", "-qm", message)
        return self.git("rev-parse", "HEAD")

    def commits(self, changes):
        """One commit for each change, or function that makes one."""
        made = []
        for number, change in enumerate(changes):
            change() if callable(change) else self.replace(change)
            made.append(self.commit(f"Change {number}"))
        return made

    def write(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, path):
        return (self.root / path).read_bytes().decode()

    def replace(self, change, path=None):
        text = self.read(path or self.source)
        assert change[0] in text
        self.write(path or self.source, text.replace(*change))

    def create(self, files=None, init=()):
        ignored = "__pycache__/\n.venv/\nnode_modules/\n"
        defaults = {self.source: SOURCE, "check.py": self.count + ASSERTS, ".gitignore": ignored}
        for path, content in (defaults | (files or {})).items():
            self.write(path, content)
        self.git("init", "-qb", "main", *init)
        return self.commit("Start")

    def start(self, files=None):
        self.create(files)
        self.event("SessionStart")

    def payload(self, name, **fields):
        common = {"session_id": self.session, "transcript_path": str(self.base / "t.jsonl"), "cwd": str(self.root)}
        return common | {"hook_event_name": name} | fields

    def hook(self, name, **fields):
        """Send an event through the hook's own process, and return what it printed."""
        done = self.run("culprit-mcp-hook", stdin=json.dumps(self.payload(name, **fields)))
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def event(self, name, **fields):
        """The same within this process, which is several times quicker."""
        store = self.store()
        Recorder(store).handle(adapters.parse(self.payload(name, **fields)))
        store.close()

    def store(self):
        return Store(find_project(str(self.root)))

    def prompt(self, text=None):
        self.turn += 1
        self.event("UserPromptSubmit", prompt=text or f"Request number {self.turn}", prompt_id=f"p{self.turn}")

    def call(self, tool, tool_input, action, after="PostToolUse"):
        if self.edits % 4 == 0:
            self.prompt()
        self.edits += 1
        fields = {"tool_name": tool, "tool_input": tool_input, "tool_use_id": f"t{self.edits}", "model": "model-1"}
        self.event("PreToolUse", **fields)
        action()
        self.event(after, **fields)

    def edit(self, *changes, path=None):
        target = {"file_path": str(self.root / (path or self.source))}
        self.call("Edit", target, lambda: [self.replace(change, path) for change in changes])

    def add(self, path, content):
        self.call("Write", {"file_path": str(self.root / path)}, lambda: self.write(path, content))

    def shell(self, action, command="./tidy.sh", after="PostToolUse"):
        self.call("Bash", {"command": command}, action, after)

    def shell_git(self, *args):
        self.shell(lambda: self.git(*args), shlex.join(["git", *map(str, args)]))

    def agent_runs(self, command):
        """Really run a command that changes no recorded file, and return what the hook said after it."""
        fields = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": f"run {time.time()}"}
        self.event("PreToolUse", **fields)
        done = self.run(self.env.get("SHELL", "bash"), "-c", command)
        if done.returncode:
            error = f"Exit code {done.returncode}\n{done.stdout}{done.stderr}"
            return self.hook("PostToolUseFailure", error=error, **fields)
        return self.hook("PostToolUse", tool_response={"stdout": done.stdout, "stderr": done.stderr}, **fields)

    def new_session(self, name):
        self.session, self.turn = name, 0
        self.event("SessionStart")

    def play(self, special, until=20):
        """Make harmless edits up to `until`, but for those in `special`: a change, or a function that edits."""
        for number in range(self.edits + 1, until + 1):
            step = special.get(number, harmless(number))
            step() if callable(step) else self.edit(step)

    def cli(self, *args, exits=0, cwd=None):
        done = run_cli([*args, "--json"], cwd or self.root, self.env)
        assert done.returncode == exits, f"{done.stdout[-1500:]}\n{done.stderr[-1500:]}"
        return json.loads(done.stdout)

    def refused(self, *args):
        """The one sentence with which the command line turns `args` down."""
        done = run_cli(args, self.root, self.env)
        assert done.returncode == 2, done
        assert len(done.stderr.strip().splitlines()) == 1, done.stderr
        return done.stderr

    def blames(self, edit, command=CHECK, *options):
        result = self.cli("bisect", command, *options)
        assert (result["status"], result["culprit"]["edit"]) == ("found", edit), result["message"]
        return result

    def runs(self):
        return self.counter.stat().st_size

    def files(self, under=""):
        """Every file's bytes, with the user's git files and without our own folder."""
        own = self.root / ".git/culprit-mcp"
        paths = (path for path in (self.root / under).rglob("*") if path.is_file() and own not in path.parents)
        return {str(path.relative_to(self.root)): path.read_bytes() for path in paths}

    def flaky_check(self):
        """A check that fails on half of its runs, but only with the bug."""
        passes = "from app.calc import total\nif total([1, 2, 3]) == 6:\n    raise SystemExit\n"
        return {"check.py": self.count + passes + self.sometimes(0.5, "ValueError")}

    def sometimes(self, rate, error, seed=0):
        """Python source that raises `error` at `rate`, in an order that the seed fixes."""
        draw = f"random.Random(f'{seed}{{os.path.getsize({json.dumps(str(self.counter))})}}').random()"
        return f"import os, random\nif {draw} < {rate}:\n    raise {error}\n"
