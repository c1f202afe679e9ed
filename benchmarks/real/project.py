"""A package, set up as its developer would have it, in which every execution of the tests counts itself."""

import os
import resource
import shlex
import shutil
import sys
import time
from dataclasses import dataclass

from benchmarks.real.cache import CACHE, node_modules, release, run_tool
from tests.support.project import Project

IGNORED = ("__pycache__/", ".pytest_cache/", "*.egg-info/", ".venv/", "node_modules/", "coverage/")
# A search may install packages, so it must trust the registries as the user does.
CERTIFICATES = ("NODE_EXTRA_CA_CERTS", "PIP_CERT", "SSL_CERT_DIR", "SSL_CERT_FILE")
LONGEST_SECONDS = 1800
# A flaky bug strikes in the runs that have this variable.
UNLUCKY = "UNLUCKY"

# Both counters lie outside the recorded files, and leave the command as it was typed. Each adds a line to the log, and
# sets the variable if that line's number is among the unlucky ones.
PYTHON_COUNTER = """\
import os, sys

if "COUNTED" not in os.environ and {{"pytest", "unittest"}} & set(map(os.path.basename, sys.orig_argv)):
    os.environ["COUNTED"] = "1"
    with open({log!r}, "a") as log:
        print(repr(" ".join(sys.orig_argv[1:])), file=log)
    with open({log!r}) as log, open({unlucky_runs!r}) as unlucky_runs:
        if f"{{len(log.readlines())}}\\n" in unlucky_runs:
            os.environ[{variable!r}] = "1"
"""
NODE_COUNTER = """\
#!/bin/sh
case "$COUNTED $* " in
" "*/npm\\ test\\ * | " "*/npm\\ run\\ * | " "*[/\\ ]jest[.\\ ]* | " "*[/\\ ]mocha[.\\ ]* | " "*--test\\ *)
    export COUNTED=1
    printf '%s\\n' "$(printf %s "$*" | tr '\\n' ' ')" >> {log}
    if grep -qx $(wc -l < {log}) {unlucky_runs}; then export {variable}=1; fi
esac
exec {node} "$@"
"""


@dataclass(frozen=True)
class Timed:
    """A finished process."""

    code: int
    stdout: str
    stderr: str
    seconds: float
    cpu_seconds: float


class RealProject(Project):
    """It begins as the new release, installed, with no repository yet."""

    event = Project.hook

    def __init__(self, base, package):
        super().__init__(base)
        self.package = package
        self.unlucky_runs = self.base / "unlucky-runs"
        self.unlucky_runs.touch()
        self.env |= {name: os.environ[name] for name in CERTIFICATES if name in os.environ}
        self.env["npm_config_update_notifier"] = "false"
        self._files = {}
        self.write(".gitignore", "".join(f"{pattern}\n" for pattern in IGNORED))
        self.become(release(package, package.new))
        if package.registry == "npm":
            self._install_for_node()
        else:
            self._install_for_python()

    def _install_for_python(self):
        uv = [sys.executable, "-m", "uv", "--cache-dir", CACHE / "uv"]
        run_tool(*uv, "venv", "--python", sys.executable, ".venv", cwd=self.root)
        run_tool(*uv, "pip", "install", "--python", ".venv", "-e", ".", *self.package.needs, cwd=self.root)
        (site,) = self.root.glob(".venv/lib/*/site-packages")
        counter = PYTHON_COUNTER.format(log=str(self.counter), unlucky_runs=str(self.unlucky_runs), variable=UNLUCKY)
        (site / "count_runs.py").write_text(counter)
        (site / "count_runs.pth").write_text("import count_runs\n")

    def _install_for_node(self):
        installed = node_modules(self.package.name, self.package.needs)
        shutil.copytree(installed, self.root / "node_modules", symlinks=True)
        paths = {"log": self.counter, "unlucky_runs": self.unlucky_runs, "node": shutil.which("node")}
        quoted = {name: shlex.quote(str(path)) for name, path in paths.items()}
        counter = self.base / "bin/node"
        counter.parent.mkdir()
        counter.write_text(NODE_COUNTER.format(variable=UNLUCKY, **quoted))
        counter.chmod(0o755)
        self.env["PATH"] = f"{counter.parent}{os.pathsep}{self.env['PATH']}"

    def become(self, files):
        """Hold just these files of the package, touching only those that differ."""
        for path in self._files.keys() - files.keys():
            (self.root / path).unlink()
        for path, content in files.items():
            if self._files.get(path) != content:
                self.write(path, content)
                self._drop_bytecode(self.root / path)
        self._files = files

    @staticmethod
    def _drop_bytecode(file):
        """Python would take a file of the same size, written within the same second, for unchanged."""
        for compiled in file.parent.glob(f"__pycache__/{file.stem}.*.pyc"):
            compiled.unlink()

    def executions(self):
        """The arguments of each execution of the tests so far."""
        return self.counter.read_text().split("\n")[:-1]

    def runs(self):
        return len(self.executions())

    def timed(self, *argv):
        cpu_before = _cpu_seconds_of_children()
        started = time.perf_counter()
        done = self.run(*argv, timeout=LONGEST_SECONDS)
        seconds = time.perf_counter() - started
        return Timed(done.returncode, done.stdout, done.stderr, seconds, _cpu_seconds_of_children() - cpu_before)

    def run_suite(self):
        return self.timed("bash", "-c", self.package.command)


def _cpu_seconds_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
