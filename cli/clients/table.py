"""Everything that differs between the clients' settings."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from platformdirs import user_config_dir

from .tools import READ_ONLY

Scope = Literal["project", "user"]


@dataclass(frozen=True)
class ConfigFolder:
    """Where a client keeps the user's own settings."""

    name: str
    """From the home folder, or from the platform's settings folder for a desktop `app`."""
    variable: str | None = None
    """The environment variable that names another folder."""
    app: bool = False
    inside: bool = False
    """The variable stands for the home folder, so `name` is still added."""

    def locate(self) -> tuple[str, str]:
        """A folder that is not bet's to remove, and the way from there."""
        if self.variable and (chosen := os.environ.get(self.variable)):
            return os.path.abspath(os.path.expanduser(chosen)), self.name if self.inside else ""
        return user_config_dir(roaming=True) if self.app else os.path.expanduser("~"), self.name


@dataclass(frozen=True)
class ConfigFile:
    """One settings file, at each scope."""

    project: str | None
    folder: ConfigFolder
    user: str
    local: bool = False
    """The client means the project's file to stay out of version control."""
    comments: bool = False
    """The client reads JSON with comments here."""
    also: str = ""
    """A suffix that gives the file's other name, which is used if a file has it."""

    def locate(self, scope: Scope, root: str | None) -> tuple[str, list[str]]:
        """The folder above, and the paths that the file may have, the usual one last."""
        if scope == "user":
            base, folder = self.folder.locate()
            path = os.path.join(base, folder, self.user)
        elif root and self.project:
            base, path = root, os.path.join(root, self.project)
        else:
            return "", []
        path = os.path.normpath(path)
        return base, [path + self.also, path] if self.also else [path]


@dataclass(frozen=True)
class Server:
    place: ConfigFile
    container: str = "mcpServers"
    fixed: Mapping[str, object] = field(default_factory=dict[str, object])
    """Keys that the entry needs besides its command."""
    when_typed: Mapping[str, object] = field(default_factory=dict[str, object])
    """More of those, in typed mode."""
    environment: str = "env"
    one_array: bool = False
    """The program and its arguments are both in `command`."""


@dataclass(frozen=True)
class Hooks:
    place: ConfigFile
    tool_events: tuple[str, ...]
    turn_events: tuple[str, ...]
    matcher: str | None
    grouped: bool = True
    """An event lists groups, each with a matcher and its own handlers. Otherwise it lists handlers."""
    handler: Mapping[str, object] = field(default_factory=lambda: {"timeout": 60})
    header: Mapping[str, object] = field(default_factory=dict[str, object])
    """Keys that the file needs at its top."""


@dataclass(frozen=True)
class Client:
    name: str
    title: str
    program: str
    folder: ConfigFolder
    server: Server
    steps: tuple[str, ...]
    """What the user must still do."""
    hooks: Hooks | None = None
    plugin: ConfigFile | None = None

    @property
    def scopes(self) -> tuple[Scope, ...]:
        """The default comes first."""
        return ("project", "user") if self.server.place.project else ("user",)


def _all_but(names: tuple[str, ...]) -> str:
    """A JavaScript pattern that lets in tools that are new to bet, too."""
    return f"^(?!(?:{'|'.join(names)})$).*"


_CLAUDE = ConfigFolder(".claude", "CLAUDE_CONFIG_DIR")
_CLAUDE_LOCAL = ConfigFile(".claude/settings.local.json", _CLAUDE, "settings.json", local=True)
CLAUDE_SETTINGS: tuple[tuple[ConfigFile, Scope], ...] = (
    (_CLAUDE_LOCAL, "user"),
    (ConfigFile(".claude/settings.json", _CLAUDE, "settings.json"), "project"),
    (_CLAUDE_LOCAL, "project"),
)
"""Later files override earlier ones."""
_CODEX = ConfigFolder(".codex", "CODEX_HOME")
_GEMINI = ConfigFolder(".gemini", "GEMINI_CLI_HOME", inside=True)
_GEMINI_SETTINGS = ConfigFile(".gemini/settings.json", _GEMINI, "settings.json", comments=True)
_CURSOR = ConfigFolder(".cursor")
_VSCODE = ConfigFolder("Code/User", app=True)
_OPENCODE = ConfigFolder(".config", "XDG_CONFIG_HOME")
_DESKTOP = ConfigFolder("Claude", app=True)
_STDIO = {"type": "stdio"}
_TURN = ("UserPromptSubmit", "Stop")

_TABLE = (
    Client(
        "claude",
        "Claude Code",
        "claude",
        _CLAUDE,
        Server(
            ConfigFile(".mcp.json", ConfigFolder("", _CLAUDE.variable), ".claude.json"),
            fixed=_STDIO,
            # Otherwise the agent sees only the tools' names, and picks a kind without its description.
            when_typed={"alwaysLoad": True},
        ),
        ("Restart Claude Code, and approve the bet server if it asks. /mcp and /hooks show what it loaded.",),
        Hooks(
            _CLAUDE_LOCAL,
            ("PreToolUse", "PostToolUse", "PostToolUseFailure"),
            _TURN,
            _all_but(READ_ONLY["claude"]),
        ),
    ),
    Client(
        "codex",
        "Codex",
        "codex",
        _CODEX,
        Server(ConfigFile(".codex/config.toml", _CODEX, "config.toml"), "mcp_servers"),
        (
            "Restart Codex, and trust the project: it ignores the settings of one that is not trusted.",
            "Open /hooks and trust each of bet's hooks. Codex skips a new or changed hook until you do.",
        ),
        # Codex's patterns have no lookahead.
        Hooks(
            ConfigFile(".codex/hooks.json", _CODEX, "hooks.json"),
            ("PreToolUse", "PostToolUse"),
            _TURN,
            "^(Bash|apply_patch|mcp__.*)$",
        ),
    ),
    Client(
        "gemini",
        "Gemini CLI",
        "gemini",
        _GEMINI,
        Server(_GEMINI_SETTINGS),
        ("Restart Gemini CLI, and trust the folder: it runs no project hooks in one that is not trusted.",),
        Hooks(
            _GEMINI_SETTINGS,
            ("BeforeTool", "AfterTool"),
            ("BeforeAgent", "AfterAgent"),
            _all_but(READ_ONLY["gemini"]),
            handler={"name": "bet", "timeout": 60_000},
        ),
    ),
    Client(
        "cursor",
        "Cursor",
        "cursor",
        _CURSOR,
        Server(ConfigFile(".cursor/mcp.json", _CURSOR, "mcp.json", comments=True), fixed=_STDIO),
        ("Restart Cursor, trust the workspace, and switch the bet server on in its MCP settings.",),
        Hooks(
            ConfigFile(".cursor/hooks.json", _CURSOR, "hooks.json", comments=True),
            ("preToolUse", "postToolUse", "postToolUseFailure"),
            ("beforeSubmitPrompt", "stop"),
            "^(Shell|Write|Delete|StrReplace|ApplyPatch|EditNotebook|MCP:.*)$",
            grouped=False,
            header={"version": 1},
        ),
    ),
    Client(
        "vscode",
        "VS Code",
        "code",
        _VSCODE,
        Server(ConfigFile(".vscode/mcp.json", _VSCODE, "mcp.json", comments=True), "servers", _STDIO),
        (
            "Reload the window, and trust the bet server when VS Code asks.",
            "Check that your organisation allows agent hooks, which are a preview feature.",
        ),
        Hooks(
            ConfigFile(".github/hooks/bet.json", ConfigFolder(".copilot"), "hooks/bet.json", comments=True),
            ("PreToolUse", "PostToolUse"),
            _TURN,
            None,
            grouped=False,
        ),
    ),
    Client(
        "opencode",
        "opencode",
        "opencode",
        ConfigFolder(".config/opencode"),
        Server(
            ConfigFile("opencode.json", _OPENCODE, "opencode/opencode.json", comments=True, also="c"),
            "mcp",
            {"type": "local"},
            environment="environment",
            one_array=True,
        ),
        ("Restart opencode, so that it loads the plugin.",),
        plugin=ConfigFile(".opencode/plugins/bet.js", _OPENCODE, "opencode/plugins/bet.js"),
    ),
    Client(
        "claude-desktop",
        "Claude Desktop",
        "claude-desktop",
        _DESKTOP,
        Server(ConfigFile(None, _DESKTOP, "claude_desktop_config.json")),
        (
            "Quit Claude Desktop and start it again.",
            "Ask it to edit with bet's tools: its chat has no hooks, so nothing else is recorded.",
        ),
    ),
)
CLIENTS = {client.name: client for client in _TABLE}
