"""Reads where the user's tools keep things. Starting a tool to ask it would take longer than many a run."""

import os
import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

_MAVEN_3_9_OR_LATER = re.compile(r"maven-core-(?:3\.(?:9|\d\d)|[4-9])")


def read_settings(path: str) -> str:
    """A file that cannot be read sets nothing."""
    try:
        return os.fsdecode(Path(path).read_bytes())
    except OSError:
        return ""


def config_home(variables: Mapping[str, str]) -> str:
    return variables.get("XDG_CONFIG_HOME") or f"{variables.get('HOME', '')}/.config"


def go_settings(variables: Mapping[str, str]) -> dict[str, str]:
    """What `go env -w` wrote, and over that the variables."""
    folder = config_home(variables)
    if sys.platform == "darwin":
        folder = f"{variables.get('HOME', '')}/Library/Application Support"
    written = re.findall(r"(?m)^(\w+)=(.*)$", read_settings(variables.get("GOENV") or f"{folder}/go/env"))
    return dict(written) | {name: value for name, value in variables.items() if value}


def maven_repository(variables: Mapping[str, str]) -> str | None:
    """The user's, if this Maven can read from one repository while it writes to another, as 3.9 and later can."""
    program = Path(shutil.which("mvn", path=variables.get("PATH")) or "/bin/mvn").resolve()
    installation = program.parents[1]
    cores = [*installation.glob("lib/maven-core-*.jar"), *installation.glob("libexec/lib/maven-core-*")]
    if not any(_MAVEN_3_9_OR_LATER.match(core.name) for core in cores):
        return None
    home = variables.get("HOME", "")
    settings = re.sub(r"(?s)<!--.*?-->", "", read_settings(f"{home}/.m2/settings.xml"))
    chosen: list[str] = re.findall(r"-Dmaven\.repo\.local=(\S+)", variables.get("MAVEN_OPTS", ""))
    chosen += re.findall(r"<localRepository>\s*(.*?)\s*<", settings)
    if chosen:
        return chosen[0].replace("${user.home}", home)
    return f"{home}/.m2/repository"
