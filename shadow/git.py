"""Starts git: bytes in, bytes out, and nothing inherited that could redirect it."""

import os
import signal
import subprocess
from collections.abc import Collection, Iterator, Mapping

from shadow.errors import GitError, UserError

# These say where git and its settings live. Every other GIT_* variable can point it at another repository.
_HARMLESS = ("GIT_EXEC_PATH", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
NO_HOOKS = ("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false")
AUTHOR, AUTHORS_ADDRESS = "culprit-mcp", "culprit-mcp@localhost"  # Of our own commits.
_PRIVATE = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_AUTHOR_NAME": AUTHOR,
    "GIT_AUTHOR_EMAIL": AUTHORS_ADDRESS,
    "GIT_COMMITTER_NAME": AUTHOR,
    "GIT_COMMITTER_EMAIL": AUTHORS_ADDRESS,
}
_CONFIG = """\
[core]
\tbare = false
\tfilemode = true
\tsymlinks = true
\tignorecase = false
\tprotectNTFS = false
\tlogAllRefUpdates = false
\tquotePath = false
\tattributesFile = /dev/null
\texcludesFile = /dev/null
[gc]
\tauto = 0
[index]
\tversion = 4
\tskipHash = true
[checkout]
\tworkers = 0
"""
_BYTE_FOR_BYTE = "* -text -eol -filter -ident -working-tree-encoding !diff\n"


def scrubbed(environment: Mapping[str, str]) -> dict[str, str]:
    """The environment without the variables that could point git at another repository."""
    return {name: value for name, value in environment.items() if not name.startswith("GIT_") or name in _HARMLESS}


class Git:
    """Git as the user has configured it, in `folder`, with hooks and optional writes off."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.environment = scrubbed(os.environ) | {"GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
        # A lock held here stays held while a git child outlives its killed parent.
        self.held_locks: Collection[int] = ()

    def start(self, *args: str | bytes, variables: Mapping[str, str] | None = None) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                ["git", "-C", self.folder, *NO_HOOKS, *args],
                env={**self.environment, **(variables or {})},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=self.held_locks,
                process_group=0,  # Ctrl-C is for us to handle; a git that died of it would look like damage.
            )
        except FileNotFoundError:
            raise UserError("git is not on PATH; install git 2.39 or newer.") from None

    def __call__(self, *args: str | bytes, stdin: bytes = b"", variables: Mapping[str, str] | None = None) -> bytes:
        output, _ = finish(self.start(*args, variables=variables), stdin)
        return output

    def line(self, *args: str | bytes, stdin: bytes = b"", variables: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self(*args, stdin=stdin, variables=variables).removesuffix(b"\n"))


class PrivateGit(Git):
    """A git directory of our own, which no setting or attribute of the user's can reach."""

    def __init__(self, git_dir: str, work_tree: str) -> None:
        super().__init__(work_tree)
        self.git_dir = git_dir
        self.environment |= _PRIVATE | {"GIT_DIR": git_dir, "GIT_WORK_TREE": work_tree}

    def create(self, object_format: str) -> None:
        """Lay the directory out, or put its fixed files right again. The attributes come last and mark it as whole."""
        lay_out_repository(self.git_dir, object_format, "ref: refs/heads/unused", _CONFIG)
        _replace(f"{self.git_dir}/info/attributes", _BYTE_FOR_BYTE)

    def is_created(self) -> bool:
        return os.path.exists(f"{self.git_dir}/info/attributes")


def lay_out_repository(git_dir: str, object_format: str, head: str, config: str = "") -> None:
    """What `git init` would make, without its templates, its record of where the work tree is, or a process."""
    for folder in ("objects", "refs", "info"):
        os.makedirs(f"{git_dir}/{folder}", exist_ok=True)
    if object_format == "sha1":
        repository_format = "[core]\n\trepositoryformatversion = 0\n"
    else:
        repository_format = f"[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = {object_format}\n"
    _replace(f"{git_dir}/HEAD", f"{head}\n")
    _replace(f"{git_dir}/config", repository_format + config)


def _replace(path: str, text: str) -> None:
    """Write through a draft, so that a full disk cannot leave the file empty."""
    with open(f"{path}.lock", "w") as file:
        file.write(text)
    os.replace(file.name, path)


def finish(process: subprocess.Popen[bytes], stdin: bytes = b"") -> tuple[bytes, bytes]:
    """Wait for git, and return its output and its warnings."""
    output, warnings = process.communicate(stdin)
    if process.returncode == -signal.SIGXFSZ:
        raise GitError("git reached the file size limit")
    if process.returncode:
        complaint = " ".join(warnings.decode(errors="replace").split())
        raise GitError(complaint or f"git exited with {process.returncode}")
    return output, warnings


def split(output: bytes) -> list[bytes]:
    """The fields of `-z` output."""
    return output.split(b"\0")[:-1]


def join(fields: Collection[bytes]) -> bytes:
    """The input for an option such as `-z --stdin`."""
    return b"".join(field + b"\0" for field in fields)


def objects_named(git: Git, names: list[str]) -> Iterator[tuple[str, bytes]]:
    """The id and the content of each named object that exists, from one process."""
    if not names:
        return
    asked = os.fsencode("".join(f"{name}\n" for name in names))
    output = git("cat-file", "--batch", "--buffer", stdin=asked)
    position = 0
    while position < len(output):
        header = output[position : output.index(b"\n", position)]
        position += len(header) + 1
        if not header.endswith(b" missing"):
            oid, _, size = header.split()
            yield oid.decode(), output[position : position + int(size)]
            position += int(size) + 1
