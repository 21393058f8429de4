"""Writes tools.md and commands.md in docs/reference from the code. Run it after changing a tool or a command."""

from pathlib import Path

import click

from betools.cli.main import GROUPS, bet
from betools.journal import tools
from betools.journal.edits.arguments import ALIASES
from betools.journal.edits.typed.kinds import KINDS
from betools.server import instructions

DOCS = Path(__file__).parent.parent / "docs/reference"
NOTICE = "<!-- Written by `python tests/reference.py`. Change the code, not this page. -->"
COMMON_TO_COMMANDS = """\
- The exit status is 0 on success, 1 for a refusal, 2 for wrong usage, and 141 if the output's reader has gone.
- `--dry-run` is another name for `--preview`.
- `--read-only`, before or after any command but `hook`, refuses whatever would write.
- On the commands that look at work or undo it, `--session` chooses that work. On `redo`, `restore`, `run`, `snapshot`
  and the commands that edit, it names the session in which the new entry is recorded."""


def _shape(schema):
    inner = schema.get("items", schema)
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if "properties" not in inner:
        return schema["type"]
    keys = ", ".join(f"{key}: {'/'.join(v['enum'])}" if "enum" in v else key for key, v in inner["properties"].items())
    return f"`[{{{keys}}}]`" if "items" in schema else f"`{{{keys}}}`"


def tools_page():
    aliases = ", ".join(f"`{alias}` for `{name}`" for alias, name in ALIASES.items())
    lines = [
        NOTICE,
        "# MCP tools",
        "",
        "What `bet serve` offers. [Editing](editing.md) has the rules behind the tools, their replies and errors.",
        "",
        'Numbers, booleans, lists and objects may be sent as strings. `null` means absent, and so does `""` except',
        f"in `content`. Also accepted: {aliases}; and `format`, which has no effect. Any other argument is refused.",
        "",
        "## Instructions sent to the model",
        "",
        *(f"> {line}".rstrip() for line in instructions.GENERAL.splitlines()),
    ]
    for tool in (row.describe() for row in tools.GENERAL.values()):
        schema = tool["inputSchema"]
        lines += [
            "",
            f"## {tool['name']}",
            "",
            tool["description"],
            "",
            "| Argument | Type | Meaning |",
            "|---|---|---|",
        ]
        for name, field in schema["properties"].items():
            required = " (required)" if name in schema.get("required", ()) else ""
            lines.append(f"| `{name}`{required} | {_shape(field)} | {field.get('description', '')} |")
    lines += [
        "",
        "## Typed mode",
        "",
        "[Typed edits](../how-to/typed-edits.md) has the arguments and rules. The model is told:",
        "",
    ]
    lines += [f"> {line}" for line in instructions.TYPED.splitlines()]
    for kind in KINDS.values():
        lines += ["", f"### {kind.tool}", "", kind.description]
    return "\n".join(lines) + "\n"


def _help(command, parent):
    operation = click.Context(command, parent, command.name, terminal_width=100, help_option_names=["-h", "--help"])
    yield from ["", f"### {operation.command_path}", "", "```text", command.get_help(operation), "```"]
    for inner in getattr(command, "commands", {}).values():
        yield from _help(inner, operation)


def commands_page():
    top = click.Context(bet, info_name="bet")
    lines = [NOTICE, "# Commands", "", COMMON_TO_COMMANDS]
    for title, names in GROUPS.items():
        lines += ["", f"## {title}"]
        for name in names:
            lines += _help(bet.get_command(top, name), top)
    return "\n".join(lines) + "\n"


PAGES = {"tools.md": tools_page, "commands.md": commands_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page(), encoding="utf-8")
