"""Tells whether earlier runs were made in the same surroundings, and so may be used again."""

import hashlib
import json
import os
import re
from collections.abc import Mapping

# These differ between two terminals or sessions of one user, and change no result. Every other variable counts.
_OF_A_SHELL = (
    r"_|(?:OLD)?PWD|SHLVL|LINES|COLUMNS|PS[0-4]|PROMPT_COMMAND|HIST(?:FILE|SIZE|CONTROL|FILESIZE)|LS_?COLORS"
    r"|(?:STARSHIP|ATUIN|SHELL)_SESSION\w*|ATUIN_HISTORY_ID|DIRENV_(?:DIFF|WATCHES)|__MISE_\w+|PYTEST_CURRENT_TEST"
)
_OF_A_TERMINAL = (
    r"TERM|TERM_(?:PROGRAM\w*|SESSION_ID|FEATURES)|TERMINFO\w*|TERMCAP|TERMINAL_EMULATOR|LC_TERMINAL\w*|COLORTERM"
    r"|COLORFGBG|WINDOW|WINDOWID|STY|GPG_TTY|TTY|TMUX(?:_PANE)?|ZELLIJ\w*|VTE_VERSION|WT_(?:SESSION|PROFILE_ID)"
    r"|(?:ITERM|KITTY|WEZTERM|ALACRITTY|GHOSTTY|KONSOLE|GNOME_TERMINAL|TERMINATOR|TILIX|WARP|VSCODE)_\w+"
)
_OF_A_LOGIN = (
    r"SSH_(?:AUTH_SOCK|AGENT_PID|CLIENT|CONNECTION|TTY)|XDG_(?:SESSION_\w+|VTNR|ACTIVATION_TOKEN)|DBUS_\w+"
    r"|SECURITYSESSIONID|LaunchInstanceID|XPC_\w+|__CFBundleIdentifier|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID"
    r"|WSL_INTEROP"
)
_OF_AN_AGENT = (
    r"AI_AGENT|CLAUDECODE|GEMINI_CLI|OPENCODE|CURSOR_AGENT|COPILOT_CLI|PI_CODING_AGENT|CODEX_(?:CI|SANDBOX\w*|MANAGED\w+)"
    r"|(?:CLAUDE|CODEX|GEMINI|OPENCODE|PI|CURSOR|COPILOT)_(?:\w+_)?"
    r"(?:SESSION\w*|(?:THREAD|TRACE)_ID|PID|(?:SSE|SERVER)_PORT|PROJECT_DIR|CWD|ENTRYPOINT|EXECPATH|ENV_FILE|NO_RELAUNCH)"
    r"|CLAUDE_EFFORT"  # Its hooks get this and its MCP servers do not, and their searches must share runs.
)
_INCIDENTAL = re.compile("|".join([_OF_A_SHELL, _OF_A_TERMINAL, _OF_A_LOGIN, _OF_AN_AGENT]))


def fingerprint(variables: Mapping[str, str], supplies: str, tools: list[str]) -> str:
    """A hash, so that no variable's value is stored.

    `supplies` is their own fingerprint, and `tools` are paths whose times move when something is installed.
    """
    stable = {name: value for name, value in variables.items() if not _INCIDENTAL.fullmatch(name)}
    facts = [stable, supplies, [os.stat(tool).st_mtime_ns for tool in tools]]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
