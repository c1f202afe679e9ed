"""Separates the packages in the output of pnpm, Turborepo and npm workspaces."""

import re
from collections import defaultdict
from typing import NamedTuple

from culprit_mcp.checks.runners.scanning import matches

# A task announces the prefix of its lines: `packages/a test$ jest`, `a:test: cache miss, executing 81cb`.
_PNPM_TASK = re.compile(r"([\w@.][\w@./ -]* [\w:-]+)\$ .+")
_TURBO_TASK = re.compile(r"([\w@./-]+:[\w:-]+): cache (?:miss|hit|bypass)\b.*")
# The announcement is lost when only the end of the output is kept.
_TEST_TASK = re.compile(r"([\w@.-]+/[\w@./-]+ test(?::[\w:-]+)?|[\w@./-]+:test(?::[\w:-]+)?): .*")
_BANNER = re.compile(r"> (@?[^\s@]+)@\S* \S+(?: [/.].*)?")
_FAILED_WORKSPACE = re.compile(r"npm (?:error|ERR!) +(?:in )?workspace:? (@?[^\s@]+)(?:@\S*)?")
_PNPM_SCOPE = re.compile(r"Scope: .+ workspace projects")
_TURBO_FAILED = re.compile(r" *ERROR +run failed: .*")


class Package(NamedTuple):
    """A package of a workspace, and what is put before the ids of its tests."""

    name: str
    id_prefix: str


ROOT = Package("", "")


def split(lines: list[str]) -> dict[Package, list[str]]:
    """Each package's lines, without their prefix."""
    prefixes = {task[1] for pattern in (_PNPM_TASK, _TURBO_TASK, _TEST_TASK) for task in matches(pattern, lines)}
    packages: defaultdict[Package, list[str]] = defaultdict(list)
    unprefixed = []
    for line in lines:
        prefix, _, rest = f"{line} ".partition(": ")  # The space is for an empty line, which ends with the colon.
        if prefix in prefixes:
            packages[Package(prefix, f"{prefix}: ")].append(rest[:-1])
        else:
            unprefixed.append(line)
    return {**_split_at_banners(unprefixed), **packages}


def stopped_early(lines: list[str]) -> bool:
    """Unless told to go on, pnpm and Turborepo drop the other packages when one fails."""
    if any("ERR_PNPM_RECURSIVE_RUN_FIRST_FAIL" in line for line in lines):
        return True
    went_on = any("command finished with error, but continuing" in line for line in lines)
    return bool(matches(_TURBO_FAILED, lines)) and not went_on


def _split_at_banners(lines: list[str]) -> dict[Package, list[str]]:
    # Any `npm run` has a banner, and nothing marks the end of a script that passed. So a package is named in ids only
    # if it is known as a workspace's member: otherwise `npm run build && pytest` would put it in pytest's.
    members = {member[1] for member in matches(_FAILED_WORKSPACE, lines)}
    packages: defaultdict[Package, list[str]] = defaultdict(list)
    package = ROOT
    root_name = ""
    recursive = False
    for line in lines:
        if _PNPM_SCOPE.fullmatch(line):
            recursive = True
        elif _FAILED_WORKSPACE.fullmatch(line):
            package = ROOT
        elif banner := _BANNER.fullmatch(line):
            name = banner[1]
            if name != root_name and (recursive or name in members):
                package = Package(name, f"{name}: ")
            else:
                if not root_name:  # The first banner is that of the script that the user ran.
                    root_name = name
                package = ROOT if name == root_name else Package(name, "")
        packages[package].append(line)
    return packages
