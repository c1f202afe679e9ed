import json
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from culprit_mcp.hosts import installer, programs
from culprit_mcp.hosts.agents import HOSTS
from culprit_mcp.hosts.doctor import diagnose
from culprit_mcp.hosts.documents import jsonc
from culprit_mcp.hosts.pi_command import arguments
from shadow.errors import UserError
from shadow.project import find_project
from tests.support.evals import fixture

GEMINI = ".gemini/settings.json"
CODEX = ".codex/config.toml"
CLAUDE = ".claude/settings.local.json"
THEIR_HOOK = '{"hooks": [{"type": "command", "command": "lint"}]}'
AS_SAVED = [
    (GEMINI, ""),
    (GEMINI, "{}"),
    (GEMINI, "{\n}\n"),
    (GEMINI, "// nothing yet"),
    (GEMINI, '\ufeff{\r\n\t"theme": "é // dark", // mine\r\n\t"hooks": {},\r\n}\r\n'),
    (GEMINI, '{"mcpServers":{"other":{"command":"x"}},"hooks":{"AfterTool":[]}}'),
    (GEMINI, '{\n    /* first */ "hooks": {"AfterTool": [\n' + THEIR_HOOK + " // lint\n]} // last\n    // end\n}"),
    (GEMINI, '{\r\n  "a": 1,\n  "hooks": { // none\r\n  }\n}'),
    (CODEX, ""),
    (CODEX, 'model = "x" # mine'),
    (CODEX, '\ufeff[mcp_servers.other]\r\ncommand = "x"\r\n\r\n# about tui\r\n[tui]\r\n'),
    (CODEX, 'mcp_servers = { other = { command = "x" } }\n'),
    (CODEX, 'mcp_servers.other.command = "x"\n'),
    (CODEX, "[mcp_servers]\n"),
]


def install(project, *names, allow_bisect=False, dry_run=False):
    return installer.install(project, names or HOSTS, allow_bisect=allow_bisect, dry_run=dry_run)


def uninstall(project, *names):
    return installer.uninstall(project, names or HOSTS, dry_run=False)


def everything(folder):
    paths = (path for path in folder.rglob("*") if "/.git/culprit-mcp" not in str(path))
    return {path: path.is_file() and path.read_bytes() for path in paths}


@pytest.mark.parametrize("for_user", [False, True])
def test_every_host_comes_and_goes_without_a_trace(p, project, for_user):
    owner = None if for_user else project
    before = everything(p.base)
    planned = install(owner, dry_run=True)
    assert everything(p.base) == before

    assert install(owner) == planned
    elsewhere = [change.path for change in planned if not change.path.is_relative_to(p.home if for_user else p.root)]
    assert elsewhere == ([] if for_user else [p.home / ".claude.json"])
    assert install(owner) == []
    for name in HOSTS:
        assert uninstall(owner, name)
    assert everything(p.base) == before


@pytest.mark.parametrize(("path", "text"), AS_SAVED)
def test_settings_as_people_save_them(p, project, path, text):
    host, loads, table = (
        ("codex", tomllib.loads, "mcp_servers") if path == CODEX else ("gemini-cli", jsonc.loads, "mcpServers")
    )
    p.write(path, text)
    install(project, host)
    install(project, host, allow_bisect=True)

    wired = p.read(path)
    assert loads(wired.removeprefix("\ufeff"))[table]["culprit"]["args"][-1] == "culprit-mcp"
    characters = iter(wired)
    assert all(character in characters for character in text.replace(" ", ""))
    if text.count("\r\n") == text.count("\n") > 0:
        assert wired.count("\r\n") == wired.count("\n")
    uninstall(project)
    assert p.read(path) == text


@pytest.mark.parametrize(
    ("path", "content", "cause"),
    [
        (GEMINI, b'{"theme": ', "line 1"),
        (GEMINI, b"[]", "not an object"),
        (GEMINI, "{}".encode("utf-16"), "not UTF-8"),
        (GEMINI, b'{"hooks": null}', "hooks is not a table"),
        (GEMINI, b'{"hooks": {"AfterTool": "lint"}}', "hooks.AfterTool is not a list"),
        (GEMINI, b'{"mcpServers": {"culprit": {"command": "another-tool"}}}', "already something else"),
        (CODEX, b"model = \n", "line 1"),
        (CODEX, b"mcp_servers = 1\n", "not a table"),
    ],
)
def test_a_file_that_cannot_be_edited_stops_everything(p, project, path, content, cause):
    p.write(path, content)
    before = everything(p.root)
    with pytest.raises(UserError, match=cause):
        install(project)
    assert uninstall(project) == []
    assert everything(p.root) == before


def test_what_the_user_changed_since_stays(p, project):
    p.write(CLAUDE, '{"permissions": {"allow": ["mcp__culprit__list_edits"]}}')
    install(project, "claude-code", "codex", "cursor")
    settings = json.loads(p.read(CLAUDE))
    settings["hooks"]["Stop"][0]["hooks"].append({"command": "say done"})
    settings["hooks"]["PostToolUse"][0]["hooks"][0]["timeout"] = 99
    p.write(CLAUDE, json.dumps(settings))
    p.write(CODEX, p.read(CODEX) + '[mcp_servers.culprit.env]\nA = "1"\n\n# about tui\n[tui]\n')
    p.replace(('"stop": [', '"stop": [{"command": "mine"},'), ".cursor/hooks.json")

    uninstall(project)

    assert json.loads(p.read(CLAUDE)) == {
        "permissions": {"allow": ["mcp__culprit__list_edits"]},
        "hooks": {"Stop": [{"hooks": [{"command": "say done"}]}]},
    }
    assert p.read(CODEX).strip() == "# about tui\n[tui]"
    assert json.loads(p.read(".cursor/hooks.json")) == {"version": 1, "hooks": {"stop": [{"command": "mine"}]}}


def test_links_modes_and_the_users_own_command_survive(p, project):
    real = p.home / "dotfiles.json"
    real.write_text('{"mcpServers": {}}\n')
    real.chmod(0o600)
    p.write(".claude/commands/bisect.md", "My own.\n")
    (p.root / ".cursor").mkdir()
    for link in (".mcp.json", ".cursor/mcp.json"):
        (p.root / link).symlink_to(real)
    before = everything(p.base)

    assert [change.path.name for change in install(project) if change.action == "keep"] == ["bisect.md"]
    uninstall(project, "claude-code", "cursor")
    assert "culprit" in json.loads(real.read_text())["mcpServers"], "Copilot still needs it"
    uninstall(project)
    assert everything(p.base) == before
    assert ((p.root / ".mcp.json").is_symlink(), real.stat().st_mode & 0o777) == (True, 0o600)


def test_a_clone_of_wired_files_can_be_unwired(p, project):
    install(project, "codex", "gemini-cli")
    shutil.rmtree(project.state_dir)
    uninstall(project)
    assert p.git("status", "--porcelain") == ""


def test_nothing_that_git_would_add_names_this_machine(p, project):
    p.write(CLAUDE, "{}")
    p.git("add", "--force", CLAUDE)
    install(project)
    p.git("add", "-A")
    added = p.git("diff", "--cached")
    assert [place in added for place in (sys.prefix, str(p.base))] == [False, False]
    assert [path in added for path in (CLAUDE, CODEX, ".claude/commands", ".github/")] == [True, True, False, False]


def test_a_committed_hook_finds_whichever_installation_there_is(p, project):
    install(project, "codex")
    (group,) = json.loads(p.read(".codex/hooks.json"))["hooks"]["SessionStart"]
    (p.base / "bin/culprit-mcp-hook").unlink()

    def is_recorded(session):
        p.session = session
        payload = json.dumps(p.payload("SessionStart"))
        done = p.run("/bin/sh", "-c", group["hooks"][0]["command"], stdin=payload, cwd=p.root / "app")
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
        return bool(p.store().timeline.session(session))

    assert is_recorded("through the link that install made")
    shutil.rmtree(f"{project.state_dir}/bin")
    assert not is_recorded("by a teammate who lacks it")
    (p.home / ".local/bin").mkdir(parents=True)
    (p.home / ".local/bin/culprit-mcp-hook").symlink_to(Path(sys.executable).with_name("culprit-mcp-hook"))
    assert is_recorded("where pipx puts it")


def test_each_project_keeps_to_its_part_of_claude_codes_state(p, project):
    p.git("clone", "-q", ".", p.base / "other")
    install(None, "claude-code")
    install(find_project(str(p.base / "other")), "claude-code")
    before = (p.home / ".claude.json").read_text()
    install(project, "claude-code")
    uninstall(project)
    assert (p.home / ".claude.json").read_text() == before
    uninstall(None)
    assert list(json.loads((p.home / ".claude.json").read_text())) == ["projects"]


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_released_wiring_is_sound_and_can_be_upgraded_or_taken_back(p, project, is_upgraded):
    p.write(".mcp.json", '{"mcpServers": {"theirs": {"command": "x"}}}')
    p.commit("Their server")
    before = everything(p.base)
    released = fixture("wiring-format-1.json").replace("/opt/culprit/bin", str(Path(sys.executable).parent))
    for path, text in json.loads(released).items():
        p.write(path, text)
    diagnosis = diagnose(project, [])
    assert [problem for problem in diagnosis.problems if "not trusted" not in problem] == []
    assert len(diagnosis.notes) == len(HOSTS)
    if is_upgraded:
        install(project)
        assert (diagnose(project, []).notes, p.run("git", "grep", "--untracked", sys.prefix).stdout) == ([], "")
    uninstall(project)
    assert everything(p.base) == before


def test_only_the_flag_approves_bisect(p, project):
    def approvals():
        allowed = json.loads(p.read(CLAUDE))["permissions"]["allow"]
        in_claude = not {"mcp__culprit", "mcp__culprit__bisect"}.isdisjoint(allowed)
        return {in_claude, '"approve"' in p.read(CODEX), '"trust"' in p.read(GEMINI)}

    for allow_bisect in (False, True, False):
        install(project, allow_bisect=allow_bisect)
        assert approvals() == {allow_bisect}


def test_a_moved_installation_is_wired_again_and_its_hook_never_fails(p, project, monkeypatch):
    install(project, "claude-code")
    p.replace(('"args"', '"env": {"A": "1"}, "args"'), p.home / ".claude.json")
    folder = p.base / "it's a $folder"
    folder.mkdir()
    for name in (programs.PROGRAM, programs.HOOK_PROGRAM):
        (folder / name).symlink_to(Path(sys.executable).with_name(name))
    monkeypatch.setattr(programs.sysconfig, "get_path", lambda *_: str(folder))

    install(project, "claude-code")

    server = json.loads(p.read(p.home / ".claude.json"))["projects"][str(p.root)]["mcpServers"]["culprit"]
    assert (server["command"], server["env"]) == (str(folder / "culprit-mcp"), {"A": "1"})
    (group,) = json.loads(p.read(CLAUDE))["hooks"]["SessionStart"]
    hook = ("/bin/sh", "-c", group["hooks"][0]["command"])
    p.run(*hook, stdin=json.dumps(p.payload("SessionStart")))
    assert [session.host for session in p.store().timeline.sessions()] == ["claude-code"]
    shutil.rmtree(folder)
    assert p.run(*hook).returncode == 0


def test_the_command_finds_hosts_and_takes_the_baseline(p, project):
    p.write(".github/workflows/ci.yml", "")
    assert "No coding agent was found" in p.refused("install")
    assert "'emacs' is not a known host" in p.refused("install", "emacs")
    (p.home / ".codex").mkdir()

    result = p.cli("install")

    assert (result["hosts"], result["baseline"]) == (["codex"], 0)
    assert "/hooks" in " ".join(result["next_steps"]["codex"])
    assert "Deleted .codex/hooks.json" in p.run("culprit-mcp", "uninstall").stdout


VALUES = st.recursive(
    st.none() | st.integers() | st.text('a"/*,}\n', max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab/", max_size=2), inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(st.text("ab/", max_size=2), VALUES), VALUES, st.sampled_from([None, 2, "\t"]), st.booleans())
def test_json_edits_agree_with_a_json_library(document, value, indent, with_comments):
    text = json.dumps(document, indent=indent).replace("\n", " // a, }\n" if with_comments else "\n")
    added = jsonc.add(text, [], "new", value)
    assert jsonc.loads(added) == document | {"new": value}
    assert jsonc.remove(added, ["new"]) == text
    for name in document:
        removed = jsonc.remove(text, [name])
        assert (jsonc.loads if with_comments else json.loads)(removed) == {
            k: v for k, v in document.items() if k != name
        }


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("", []),
        ('"npm test" --from turn:3 --fix', ["npm test", "--from", "turn:3", "--fix"]),
        ("pytest -k 'a b' --tb=short && echo $X --runs 2", ["pytest -k 'a b' --tb=short && echo $X", "--runs", "2"]),
        ('--revert "eslint --fix ."', ["--revert", "eslint --fix ."]),
        ('"my tools/check" fast', ['"my tools/check" fast']),
        ("gcc main.c", ["gcc main.c"]),
    ],
)
def test_what_is_typed_after_pis_command(typed, expected):
    assert arguments(typed) == ["bisect", *expected, "--json", "--progress", "json"]
