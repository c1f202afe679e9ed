"""Narrows Cargo: `cargo test -p cart --lib -- --exact tests::adds`. A test binary stands for a file.

nextest takes a filter: `cargo nextest run -E 'binary_id(=cart) & test(=tests::adds)'`.
"""

import re

from culprit_mcp.checks.runners.narrowing import (
    Argument,
    Call,
    Narrowed,
    Narrower,
    options_but,
    quoted,
    unique,
    values_of,
)

_SWITCHES = (
    r"-[qvr]+|--(?:quiet|verbose|release|workspace|all|lib|bins|tests|benches|examples|doc|all-targets|all-features"
    r"|no-[\w-]+|locked|offline|frozen|nocapture|exact|ignored|include-ignored|show-output|fail-fast)"
)
_TARGETS = r"--(?:lib|doc|all-targets|bins?|tests?|bench|benches|examples?)"
_PACKAGES = r"-p|--(?:package|workspace|all|exclude)"
_GO_ON = "--no-fail-fast"
# The name is missing where the binary crashed.
_ID = re.compile(r"(?:(?P<name>\S+) )?\((?:-p (?P<package>\S+) )?(?P<target>--lib|--(?:bin|test|bench|example) \S+)\)")
_DOC_TEST = re.compile(r"\S+\.(?:rs|md) -(?: (?P<item>\S+))?.*")
_NEXTEST_ID = re.compile(r"(?P<binary>[\w:/-]+) (?P<name>[\w:]+)")
_NEXTEST_FILTER = r"-E|--filter-expr|--filterset"


def narrow_test(call: Call) -> Narrowed | None:
    start = _after(call, ["test"])
    if start is None:
        return None
    arguments = call.arguments(_SWITCHES, start)
    options = [one.option for one in arguments]
    dashes = options.index("--") if "--" in options else len(options)
    own, for_the_binary = arguments[:dashes], arguments[dashes + 1 :]
    chosen = _doc_tests(call) or _binaries(call, own)
    if not chosen:
        return None
    targets, filters = chosen
    dropped = f"{_TARGETS}|{_GO_ON}|{_PACKAGES}" if "-p" in targets else f"{_TARGETS}|{_GO_ON}"
    words = [*(word.text for word in call.words[:start]), *options_but(own, dropped), *quoted(targets), _GO_ON]
    if filters:
        passed_on = [*options_but(for_the_binary, "--exact"), *quoted(filters)]
    else:
        passed_on = [one.text for one in own if not one.option] + [one.text for one in for_the_binary]
    # Without that option, Cargo stops after the first binary that fails.
    return Narrowed([*words, "--", *passed_on] if passed_on else words, stops_early=_GO_ON not in options)


def narrow_nextest(call: Call) -> Narrowed | None:
    start = _after(call, ["nextest", "run"])
    tests = [parts for parts in map(_NEXTEST_ID.fullmatch, call.tests) if parts]
    if start is None or not tests:
        return None
    arguments = call.arguments(_SWITCHES, start)
    if not call.by_name and values_of(arguments, _NEXTEST_FILTER):  # Several filters add up.
        return None
    terms = [f"binary_id(={test['binary']})" + (f" & test(={test['name']})" if call.by_name else "") for test in tests]
    kept = [one.text for one in arguments if not re.fullmatch(_NEXTEST_FILTER, one.option)]
    return Narrowed([*(word.text for word in call.words[:start]), "-E", *quoted([" | ".join(unique(terms))]), *kept])


def _after(call: Call, subcommand: list[str]) -> int | None:
    """The index of the first word after the subcommand, before which may stand a toolchain such as `+nightly`."""
    words = [word.value for word in call.words]
    first = 1 if words and words[0].startswith("+") else 0
    end = first + len(subcommand)
    return end if words[first:end] == subcommand else None


def _doc_tests(call: Call) -> tuple[list[str], list[str]] | None:
    """Cargo cannot run them beside chosen binaries. Their names hold line numbers, so only a part is matched."""
    tests = [parts for parts in map(_DOC_TEST.fullmatch, call.tests) if parts]
    if len(tests) < len(call.tests):
        return None
    items = [test["item"] for test in tests]
    return ["--doc"], unique(items) if call.by_name and all(items) else []


def _binaries(call: Call, arguments: list[Argument]) -> tuple[list[str], list[str]] | None:
    """The options that choose the tests' binaries, and the filters for those."""
    tests = [parts for parts in map(_ID.fullmatch, call.tests) if parts]
    if len(tests) < len(call.tests) or values_of(arguments, "--doc"):
        return None
    given = values_of(arguments, "-p|--package")
    tests = [test for test in tests if not given or test["package"] in (None, *given)]
    tests = [test for test in tests if _may_exist(test, call)] or tests
    if not tests:
        return None
    packages = unique(f"-p {test['package']}" for test in tests if test["package"])
    targets = " ".join([*packages, *unique(test["target"] for test in tests)]).split()
    names = [test["name"] for test in tests]
    return targets, ["--exact", *unique(names)] if call.by_name and all(names) else []


def _may_exist(test: re.Match[str], call: Call) -> bool:
    """A missing target would spoil the run. Only a file under the root package's tests/ is looked for."""
    kind, _, name = test["target"].partition(" ")
    if kind != "--test" or test["package"] or f'"{name}"' in call.files.read("Cargo.toml"):
        return True
    return call.files.has(f"tests/{name}.rs") or call.files.has(f"tests/{name}")


TEST = Narrower("cargo", narrow_test)
NEXTEST = Narrower("cargo", narrow_nextest)
