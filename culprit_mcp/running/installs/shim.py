"""Stands in front of uv, pnpm, Yarn and gem, which variables alone cannot keep from the user's things.

It is run as a script, with the worker's folder of installs, the tool's name and the tool's arguments. It can import
only the standard library.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

_NOT_FOUND = 127  # The shell's exit code for that.
_STUB = "STUB"  # Marks the metadata of a package that really lies below the layer.
_UV_CHANGES = {"install", "uninstall", "sync"}
_YARN_CHANGES = {"link", "unlink", "global"}
_GEM_CHANGES = {"install", "i", "uninstall", "update", "cleanup"}
_PRINT_PYTHON_FACTS = (
    "import sys, sysconfig; print(sys.prefix, sysconfig.get_path('purelib'), '%d.%d' % sys.version_info[:2], sep='\\n')"
)


def main(installs: Path, name: str, arguments: list[str]) -> None:
    path = [folder for folder in os.get_exec_path() if not folder.endswith(f"/{installs.name}/shims")]
    program = shutil.which(name, path=os.pathsep.join(path))
    if not program:
        print(f"{name}: command not found", file=sys.stderr)
        sys.exit(_NOT_FOUND)

    words = [argument for argument in arguments if not argument.startswith("-")]
    if name == "pnpm":
        _set_pnpm_variables()
    elif name == "yarn" and _YARN_CHANGES & set(words):
        arguments += _yarn_options(installs, program)
    elif name == "gem" and words and words[0] in _GEM_CHANGES:
        _set_gem_variables(installs)
    elif name == "uvx" or (name == "uv" and words[:2] == ["tool", "run"]):
        _offer_the_users_uv_tools(installs)
    elif name == "uv" and "pip" in words[:3] and "run" not in words[: words.index("pip")]:
        _uv_pip(installs, program, arguments, changes=bool(_UV_CHANGES & set(words)))

    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the tool would inherit that.
        signal.signal(number, signal.SIG_DFL)
    os.execv(program, [program, *arguments])


def _set_pnpm_variables() -> None:
    """Before version 11 pnpm reads npm's variables. They are set only here, since npm warns of unknown ones."""
    for setting in ("global_dir", "global_bin_dir", "package_import_method", "verify_deps_before_run"):
        if value := os.environ.get(f"pnpm_config_{setting}"):
            os.environ[f"npm_config_{setting}"] = value


def _yarn_options(installs: Path, yarn: str) -> list[str]:
    if not _output(yarn, "--version").startswith("1."):  # Later versions have no globals, and refuse these options.
        return []
    return [f"--link-folder={installs}/yarn/link", f"--global-folder={installs}/yarn/global", f"--prefix={installs}"]


def _set_gem_variables(installs: Path) -> None:
    """They are set only here, since Bundler looks for the gems that it took from git in GEM_HOME alone."""
    gemrc = installs / "gemrc"
    gemrc.write_text(f"gemhome: {installs}\n")  # The user's own setting would overrule the variable.
    os.environ["GEMRC"] = _path_list(os.environ.get("GEMRC"), str(gemrc))
    os.environ["GEM_PATH"] = _path_list(os.environ.get("GEM_HOME"), os.environ.get("GEM_PATH"))
    os.environ["GEM_HOME"] = str(installs)


def _offer_the_users_uv_tools(installs: Path) -> None:
    """They serve until the run installs one of its own."""
    if any(installs.glob("uv/*/pyvenv.cfg")):
        return
    for setting in ("UV_TOOL_DIR", "UV_LINK_MODE"):  # uv passes over a tool that was installed with other options.
        users_value = os.environ.get(f"CULPRIT_USERS_{setting}")
        if users_value:
            os.environ[setting] = users_value
        else:
            os.environ.pop(setting, None)


def _uv_pip(installs: Path, uv: str, arguments: list[str], *, changes: bool) -> None:
    """Returns if `uv pip` may run as it was typed. Otherwise this runs it safely or refuses it, and exits."""
    options = {argument.partition("=")[0] for argument in arguments}
    if options & {"-t", "--target", "--prefix", "compile"}:
        return
    python = _python_of(uv, arguments)
    if not python:
        return
    prefix, packages, version = _output(python, "-I", "-c", _PRINT_PYTHON_FACTS).split("\n")
    if Path(prefix).parent == installs:  # An environment's layer.
        sys.exit(_run_with_stubs([uv, *arguments], Path(prefix, "below"), Path(packages)))
    if not changes or _may_be_changed(prefix, installs):
        return
    settings = Path(prefix, "pyvenv.cfg")
    if not settings.exists():  # A global Python, whose user folder is the run's own.
        layer = installs / f"lib/python{version}/site-packages"
        sys.exit(_run_with_stubs([uv, *arguments, f"--prefix={installs}"], Path(packages), layer))
    if settings.stat().st_mtime < float(os.environ.get("CULPRIT_BEGAN", 0)):  # The user's, since no run made it.
        with open(os.environ["CULPRIT_REPORTS"], "ab") as reports:
            reports.write(os.fsencode(f"installed\0{prefix}\0uv {' '.join(arguments)}\0"))
        sys.exit(f"culprit-mcp keeps this run from changing {prefix}")


def _may_be_changed(prefix: str, installs: Path) -> bool:
    """Whether it lies in the worker's own folder, or in one that the user shares with the runs."""
    shared = [folder for folder in os.environ.get("CULPRIT_SHARED", "").split("\n") if folder]
    real = Path(prefix).resolve()
    return any(real.is_relative_to(folder) for folder in (str(installs.parent), *shared))


def _python_of(uv: str, arguments: list[str]) -> str:
    """The interpreter that `uv pip` would choose."""
    command = [uv, "python", "find", "--no-project", "--no-config"]
    if "--system" in arguments:
        command.append("--system")
    # With a NUL before each argument, one pattern finds `--python X`, `--python=X`, `-p X` and `-pX`.
    chosen = re.search(r"\0(?:--python[=\0]|-p\0?)([^\0]+)", "\0".join(["", *arguments]))
    request = chosen[1] if chosen else os.environ.get("UV_PYTHON")
    if request:
        command.append(request)
    return _output(*command)


def _run_with_stubs(command: list[str], below: Path, layer: Path) -> int:
    """uv looks in one folder only, and would fetch every dependency again. So it is shown what lies below."""
    in_layer = {_package_name(info) for info in layer.glob("*.dist-info")}
    for info in below.glob("*.dist-info"):
        if _package_name(info) not in in_layer:
            _write_stub(info, layer)
    try:
        return subprocess.call(command)
    finally:
        for mark in layer.glob(f"*.dist-info/{_STUB}"):
            shutil.rmtree(mark.parent, ignore_errors=True)


def _write_stub(info: Path, layer: Path) -> None:
    """A copy of a package's metadata. Its RECORD lists only the copy, so that uninstalling removes nothing else."""
    stub = layer / info.name
    shutil.copytree(info, stub, ignore=shutil.ignore_patterns("licenses", "RECORD"), dirs_exist_ok=True)
    (stub / _STUB).touch()
    record = stub / "RECORD"
    files = [file for file in stub.rglob("*") if file.is_file()]
    record.write_text("".join(f"{file.relative_to(layer)},,\n" for file in (*files, record)))


def _package_name(info: Path) -> str:
    return info.name.partition("-")[0].lower()


def _path_list(*paths: str | None) -> str:
    return ":".join(path for path in paths if path)


def _output(*command: str) -> str:
    return os.fsdecode(subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).stdout).strip()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
