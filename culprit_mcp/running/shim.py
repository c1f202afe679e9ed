"""Stands in front of uv, pnpm, Yarn and gem, which variables alone cannot keep from the user's things.

It is run as a script, with the worker's folder of installs, the tool's name and the tool's arguments.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

_STUB = "STUB"  # Marks the metadata of a package that really lies below the layer.
_UV_CHANGES = {"install", "uninstall", "sync"}
_PYTHON_FACTS = (
    "import sys, sysconfig; print(sys.prefix, sysconfig.get_path('purelib'), '%d.%d' % sys.version_info[:2], sep='\\n')"
)


def main(installs: Path, name: str, arguments: list[str]) -> None:
    path = [folder for folder in os.get_exec_path() if not folder.endswith(f"/{installs.name}/shims")]
    if not (program := shutil.which(name, path=os.pathsep.join(path))):
        print(f"{name}: command not found", file=sys.stderr)
        sys.exit(127)
    words = [argument for argument in arguments if not argument.startswith("-")]
    if name == "pnpm":  # Before version 11 it reads npm's variables, but npm warns of those that it does not know.
        for setting in ("global_dir", "global_bin_dir", "package_import_method"):
            os.environ[f"npm_config_{setting}"] = os.environ.get(f"pnpm_config_{setting}", "")
    elif name == "yarn" and {"link", "unlink", "global"} & set(words):
        # Later versions have no globals, and refuse these settings.
        if _output(program, "--version").startswith("1."):
            folders = {"link-folder": installs / "yarn/link", "global-folder": installs / "yarn/global"}
            arguments += [f"--{option}={folder}" for option, folder in (folders | {"prefix": installs}).items()]
    elif name == "gem" and words[:1] in (["install"], ["i"], ["uninstall"], ["update"], ["cleanup"]):
        # Only here, since Bundler looks for the gems that it took from git in GEM_HOME alone.
        readable = filter(None, [os.environ.get("GEM_HOME"), os.environ.get("GEM_PATH")])
        (installs / "gemrc").write_text(f"gemhome: {installs}\n")  # The setting would overrule the variable.
        settings = filter(None, [os.environ.get("GEMRC"), str(installs / "gemrc")])
        os.environ.update(GEM_HOME=str(installs), GEM_PATH=":".join(readable), GEMRC=":".join(settings))
    elif name == "uvx" or (name == "uv" and words[:2] == ["tool", "run"]):
        if not any(installs.glob("uv/*/pyvenv.cfg")):  # The user's tools serve, until the run installs its own.
            for setting in ("UV_TOOL_DIR", "UV_LINK_MODE"):  # uv passes over a tool that had other options.
                os.environ.pop(setting, None)
                if users := os.environ.get(f"CULPRIT_USERS_{setting}"):
                    os.environ[setting] = users
    elif name == "uv" and "pip" in words[:3] and "run" not in words[: words.index("pip")]:
        _uv_pip(installs, program, arguments, changes=bool(_UV_CHANGES & set(words)))
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the tool would inherit that.
        signal.signal(number, signal.SIG_DFL)
    os.execv(program, [program, *arguments])


def _uv_pip(installs: Path, uv: str, arguments: list[str], *, changes: bool) -> None:
    """Run it and exit; or return, if it may run as it was typed."""
    options = {argument.partition("=")[0] for argument in arguments}
    if options & {"-t", "--target", "--prefix", "compile"} or not (python := _python_of(uv, arguments)):
        return
    prefix, packages, version = _output(python, "-I", "-c", _PYTHON_FACTS).split("\n")
    settings = Path(prefix, "pyvenv.cfg")
    changeable = [str(installs.parent), *filter(None, os.environ.get("CULPRIT_SHARED", "").split("\n"))]
    if Path(prefix).parent == installs:
        sys.exit(_with_stubs([uv, *arguments], Path(prefix, "below"), Path(packages)))
    if not changes or any(map(Path(prefix).resolve().is_relative_to, changeable)):
        return
    if not settings.exists():
        layer = installs / f"lib/python{version}/site-packages"
        sys.exit(_with_stubs([uv, *arguments, f"--prefix={installs}"], Path(packages), layer))
    if settings.stat().st_mtime < float(os.environ.get("CULPRIT_BEGAN", 0)):
        with open(os.environ["CULPRIT_REPORTS"], "ab") as reports:
            reports.write(os.fsencode(f"installed\0{prefix}\0uv {' '.join(arguments)}\0"))
        sys.exit(f"culprit-mcp keeps this run from changing {prefix}")


def _python_of(uv: str, arguments: list[str]) -> str:
    """The interpreter that `uv pip` would choose."""
    chosen = re.search(r"\0(?:--python[=\0]|-p\0?)([^\0]+)", "\0".join(["", *arguments]))
    request = chosen[1] if chosen else os.environ.get("UV_PYTHON")
    system = ["--system"] if "--system" in arguments else []
    return _output(uv, "python", "find", "--no-project", "--no-config", *system, *filter(None, [request]))


def _with_stubs(command: list[str], below: Path, layer: Path) -> int:
    """uv looks in one folder only, and would fetch every dependency again. So it is shown what lies below."""
    own = {info.name.partition("-")[0].lower() for info in layer.glob("*.dist-info")}
    for info in below.glob("*.dist-info"):
        if info.name.partition("-")[0].lower() not in own:
            stub = layer / info.name
            shutil.copytree(info, stub, ignore=shutil.ignore_patterns("licenses", "RECORD"), dirs_exist_ok=True)
            (stub / _STUB).touch()
            files = [*(file for file in stub.rglob("*") if file.is_file()), stub / "RECORD"]
            (stub / "RECORD").write_text("".join(f"{file.relative_to(layer)},,\n" for file in files))
    try:
        return subprocess.call(command)
    finally:
        for mark in layer.glob(f"*.dist-info/{_STUB}"):
            shutil.rmtree(mark.parent, ignore_errors=True)


def _output(*command: str) -> str:
    return os.fsdecode(subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).stdout).strip()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
