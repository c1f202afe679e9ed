"""Drives the real hosts that .ci/install-hosts installed: scratch HOME, dummy key, and no network but loopback."""

import json
import os
import shutil
import sys
from pathlib import Path

from tests.hosts import scripted_model

ROOT = Path(__file__).parents[2]
BINARIES = ROOT / ".cache/hosts/node_modules/.bin"
URL = f"http://127.0.0.1:{scripted_model.PORT}"


def step(name, arguments):
    return {"name": name, "arguments": arguments}


class RealHost:
    """An installed host. A subclass gives its set-up, its command line, and its `tools` to write, edit and run."""

    mcp_prefix = "mcp__culprit__"
    path_argument = "file_path"
    model = "mock-1"

    def __init__(self, p):
        assert BINARIES.exists(), "run .ci/install-hosts first"
        self.p = p
        self.script = p.base / "script.json"
        self.log = p.base / "requests.jsonl"
        # Our own commands are not on this PATH: what install wires must work without it.
        self.env = p.env | {"PATH": f"{BINARIES}:/usr/bin:/bin", "SHELL": "/bin/bash"} | self.configure()

    def install_plugin(self):
        """From this checkout, with our programs where pipx puts them."""
        (self.p.home / ".local/bin").mkdir(parents=True)
        for name in ("culprit-mcp", "culprit-mcp-hook"):
            (self.p.home / ".local/bin" / name).symlink_to(Path(sys.executable).with_name(name))
        for argv in self.plugin_commands():
            done = self.p.run(*self.isolated(*argv))
            assert done.returncode == 0, done.stdout + done.stderr

    def save(self, path, content):
        file = self.p.home / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))

    def isolated(self, *argv, script=()):
        """The command line that runs `argv` beside the scripted model."""
        self.script.write_text(json.dumps(list(script)))
        self.log.write_text("")
        ip = shutil.which("ip", path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
        unshare = ["unshare", "--net", *(["--map-root-user"] if os.getuid() else [])]
        return [
            *unshare,
            *("sh", "-c", '"$0" link set lo up && exec "$@"', ip),
            *("env", "-i", *(f"{name}={value}" for name, value in self.env.items())),
            *map(str, (sys.executable, scripted_model.__file__, self.script, self.log, *argv)),
        ]

    def run(self, prompt, script=()):
        """Play `script` in answer to `prompt`, and return the tool results that the model was shown."""
        done = self.p.run(*self.isolated(*self.command(prompt), script=script))
        assert self.shown(), f"{done.stdout[-2000:]}\n{done.stderr[-2000:]}"
        return scripted_model.results(json.loads(self.shown()))

    def shown(self):
        """The model's fullest request."""
        return max(self.log.read_text().splitlines(), key=len, default="")

    def doctor(self):
        done = self.p.run(*self.isolated(Path(sys.executable).with_name("culprit-mcp"), "doctor", self.name, "--json"))
        return json.loads(done.stdout)

    def tool(self, name, until=None, **arguments):
        return step(self.mcp_prefix + name, arguments) | ({"until": until} if until else {})

    def write(self, path, content):
        return step(self.tools[0], {self.path_argument: str(self.p.root / path), "content": content})

    def edit(self, path, old, new):
        return step(self.tools[1], {self.path_argument: str(self.p.root / path), **self.replacement(old, new)})

    def shell(self, command):
        return step(self.tools[2], {"command": command, "description": "Run it"})


class RealClaudeCode(RealHost):
    """Claude Code, with Anthropic's API."""

    name = "claude-code"
    tools = ("Write", "Edit", "Bash")
    model = "claude-opus-5-6"

    def configure(self):
        quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY")
        return {"ANTHROPIC_BASE_URL": URL, "ANTHROPIC_API_KEY": "sk-ant-dummy", **dict.fromkeys(quiet, "1")}

    def command(self, prompt):
        permissions = ("--permission-mode", "acceptEdits", "--allowedTools", "Write,Edit,Bash,EnterWorktree")
        return ["claude", "-p", prompt, "--model", self.model, *permissions]

    def plugin_commands(self):
        self.mcp_prefix = "mcp__plugin_culprit_culprit__"
        self.save(".claude/settings.json", {"permissions": {"allow": ["mcp__plugin_culprit_culprit"]}})
        yield "claude", "plugin", "validate", "--strict", ROOT / "plugins/claude-code"
        yield "claude", "plugin", "marketplace", "add", ROOT
        yield "claude", "plugin", "install", "culprit@culprit-mcp"

    def replacement(self, old, new):
        return {"old_string": old, "new_string": new}


class RealCodex(RealHost):
    """Codex, with OpenAI's Responses API."""

    name = "codex"
    tools = ("apply_patch", "apply_patch", "Bash")
    model = "gpt-6.3-astra"
    # Codex waits only for a required server, and a scripted model calls a tool before any server has started.
    server_options = ("-c", "mcp_servers.culprit.required=true")

    def configure(self):
        self.save(
            ".codex/config.toml",
            f'model_provider = "mock"\nmodel = "{self.model}"\ncheck_for_update_on_startup = false\n'
            "analytics.enabled = false\nfeatures.plugins = false\n"
            f'[model_providers.mock]\nname = "mock"\nbase_url = "{URL}/v1"\nenv_key = "MOCK_API_KEY"\n'
            f'wire_api = "responses"\n[projects."{self.p.root}"]\ntrust_level = "trusted"\n',
        )
        return {"MOCK_API_KEY": "dummy"}

    def command(self, prompt):
        # Its sandbox needs privileges that a CI container may lack, and the model's commands are our own.
        options = ["-s", "danger-full-access", "--dangerously-bypass-hook-trust"]
        return ["codex", "exec", *options, *self.server_options, prompt]

    def plugin_commands(self):
        config = self.p.home / ".codex/config.toml"
        config.write_text(config.read_text().replace("features.plugins = false\n", ""))
        server = "plugins.culprit@culprit-mcp.mcp_servers.culprit"
        self.server_options = ("-c", f"{server}.default_tools_approval_mode=approve")
        yield "codex", "plugin", "marketplace", "add", ROOT
        yield "codex", "plugin", "add", "culprit@culprit-mcp"

    def write(self, path, content):
        return step("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+{content}*** End Patch\n")

    def edit(self, path, old, new):
        return step("apply_patch", f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n")

    def shell(self, command):
        return step("exec_command", {"cmd": command})


class RealGeminiCli(RealHost):
    """Gemini CLI, with Google's API."""

    name = "gemini-cli"
    tools = ("write_file", "replace", "run_shell_command")
    mcp_prefix = "mcp_culprit_"
    model = "gemini-2.5-flash"

    def configure(self):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        self.save(".gemini/settings.json", settings)
        self.save(".gemini/trustedFolders.json", {str(self.p.root): "TRUST_FOLDER"})
        return {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": URL}

    def command(self, prompt):
        return ["gemini", "-m", self.model, "--approval-mode", "yolo", "-p", prompt]

    def plugin_commands(self):
        self.save(".gemini/trustedFolders.json", {str(folder): "TRUST_FOLDER" for folder in (self.p.root, ROOT)})
        yield "gemini", "extensions", "install", "--consent", ROOT / "plugins/gemini-cli"

    def replacement(self, old, new):
        return {"instruction": "Change it", "old_string": old, "new_string": new}


class RealPi(RealHost):
    """pi, with OpenAI's chat API."""

    name = "pi"
    tools = ("write", "edit", "bash")
    path_argument = "path"
    launch = ("pi", "--provider", "mock", "--model", "mock-1")

    def configure(self):
        provider = {"baseUrl": f"{URL}/v1", "api": "openai-completions", "apiKey": "dummy"}
        self.save(".pi/agent/models.json", {"providers": {"mock": provider | {"models": [{"id": self.model}]}}})
        self.save(".pi/agent/trust.json", {str(self.p.root): True})
        return {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"}

    def command(self, prompt):
        return [*self.launch, "--mode", "json", "-p", prompt]

    def plugin_commands(self):
        yield "pi", "install", ROOT / "plugins/pi"

    def replacement(self, old, new):
        return {"edits": [{"oldText": old, "newText": new}]}

    def shell(self, command):
        return step("bash", {"command": command})


class RealOpencode(RealHost):
    """opencode, with OpenAI's chat API."""

    name = "opencode"
    tools = ("write", "edit", "bash")
    mcp_prefix = "culprit_"
    path_argument = "filePath"

    def configure(self, **settings):
        options = {"baseURL": f"{URL}/v1", "apiKey": "dummy"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {self.model: {}}}
        settings |= {"share": "disabled", "model": "mock/mock-1", "small_model": "mock/mock-1"}
        settings |= {"enabled_providers": ["mock"], "provider": {"mock": provider}}
        self.save(".config/opencode/opencode.json", settings)
        off = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        return {"npm_config_offline": "true", **{f"OPENCODE_DISABLE_{name}": "1" for name in off}}

    def command(self, prompt):
        if prompt.startswith("/"):
            return ["opencode", "run", "--command", *prompt[1:].split()]
        return ["opencode", "run", prompt]

    def replacement(self, old, new):
        return {"oldString": old, "newString": new}


class RealCopilot(RealHost):
    """Copilot's command line, offline, with OpenAI's chat API."""

    name = "copilot"
    tools = ("Write", "Edit", "Bash")  # As it names them to a hook.
    mcp_prefix = "culprit-"
    model = None  # It tells a hook of none.

    def configure(self):
        offline = {"COPILOT_OFFLINE": "true", "COPILOT_AUTO_UPDATE": "false", "COPILOT_ALLOW_ALL": "true"}
        return offline | {"COPILOT_PROVIDER_BASE_URL": f"{URL}/v1", "COPILOT_MODEL": "gpt-4.1"}

    def command(self, prompt):
        return ["copilot", "-p", prompt, "--allow-all-tools", "--allow-all-paths"]

    def write(self, path, content):
        return step("create", {"path": str(self.p.root / path), "file_text": content})

    def edit(self, path, old, new):
        return step("edit", {"path": str(self.p.root / path), "old_str": old, "new_str": new})

    def shell(self, command):
        return step("bash", {"command": command, "description": "Run it"})
