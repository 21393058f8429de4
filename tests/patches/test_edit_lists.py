"""`bet apply` with JSON, as people save it and as models send it."""

import copy
import json
import re

import pytest
from click.testing import CliRunner

from betools.cli.commands.apply import apply
from support import refused

EDIT = '{"file": "n", "old": "x", "content": "y"}'
BROKEN = '{"file": "n", "old": "x", "content": "say "y""}'
DIFF = "--- a/n\n+++ b/n\n@@ -1 +1 @@\n-x\n+y\n"


@pytest.fixture
def send(project, monkeypatch, tmp_path):
    """Run the command in this process, which is much quicker than starting one."""
    project["n"] = b"x\n"
    monkeypatch.chdir(project.root)

    def run(text, *flags):
        (tmp_path / "input").write_bytes(text.encode())
        arguments = [str(tmp_path / "input"), "--root", ".", "-o", "json", *flags]
        command = copy.copy(apply)  # click keeps the help option of a command's first run, here without `-h`
        return json.loads(CliRunner().invoke(command, arguments, catch_exceptions=False).stdout)

    return run


@pytest.mark.parametrize(
    "around",
    [
        "%s",
        "\ufeff```json\r\n%s\r\n```\r\n",
        'Here it is:\n\n<source>json\n%s\n</source>\n\n- It sets "debug": true.\n```js\nf({})\n```\n',
    ],
)
def test_an_edit_list_may_carry_the_tools_arguments_in_any_order(project, ws, send, around):
    for edit, content in ((EDIT, b"y\n"), (BROKEN, b'say "y"\n')):
        for form in ('{"edits": [%s], "message": "why"}', '{"message": "why", "brief": true, "edits": [%s]}'):
            project["n"] = b"x\n"
            assert send(around % (form % edit)).get("degraded", False) == (edit == BROKEN)
            assert (project["n"], ws.log().entries[0].message) == (content, "why")


@pytest.mark.parametrize(
    "text",
    [
        f"[{EDIT}]",
        f"The edits:\n[{EDIT}]\nThat is all.",
        EDIT[:-1] + ', "message": "why"}',
        '{"edits": [{"old": "x", "content": "y"}], "path": "n"}',
        json.dumps({"patch": DIFF, "force": True}),
        f'{{"patch": "{DIFF}"}}',
        f'It gives:\n```json\n{{"file": 1}}\n```\n{DIFF}',
        f'The API returns:\n```json\n{{"role": "user", "content": "hi"}}\n```\n{DIFF}',
        f"commit {'a' * 40}\nAuthor: A\n\n    Send\n    {EDIT}\n\n{DIFF}",
    ],
)
def test_a_list_an_edit_and_a_patch_are_told_apart(project, send, text):
    send(text)
    assert project.files() == {"n": b"y\n"}


def test_flags_win_but_may_not_name_another_file(project, ws, send):
    send(f'{{"edits": [{EDIT}], "preview": false}}', "--preview")
    send(f'{{"edits": [{EDIT}], "preview": true}}')
    with refused("invalid", "--file is 'm'"):
        send('{"edits": [{"old": "x", "content": "y"}], "path": "n"}', "-f", "m")
    assert project["n"] == b"x\n"
    send(f'{{"edits": [{EDIT}], "message": "json", "file": "n"}}', "-m", "flag", "-f", "./n")
    assert ws.log().entries[0].message == "flag"


@pytest.mark.parametrize(
    ("text", "code", "cause"),
    [
        (f'{{"edits": [{EDIT}], "notes": [{{"why": "tidy"}}]}}', "invalid", "no argument 'notes'"),
        (f'{{"edits": [{EDIT}], "content_file": "n"}}', "invalid", "no argument 'content_file'"),
        (f'{{"edit": [{EDIT}]}}', "invalid", "no argument 'edit'"),
        (f'{{"edits": [{BROKEN}], "notes": [{{"why": "tidy"}}]}}', "malformed", "key is unknown"),
        (f'{{"edits": [{EDIT}], "edits": [{EDIT}]}}', "malformed", "repeated"),
        (f'[{EDIT}] [{{"why": "tidy"}}]', "malformed", "more text follows"),
        (f'[{BROKEN}]\n[{{"why": "tidy"}}]', "malformed", "a stray comma, key or bracket"),
        (f"{EDIT}\n{EDIT}\n", "malformed", "more JSON"),
        (f"```\n[{EDIT}]\n```\nAnd:\n```\n[{EDIT}]\n```\n", "malformed", "more JSON"),
        (f"Try {{dry_run: true, edits: [\n{EDIT}\n]}}", "malformed", "more JSON"),
        (f"[{EDIT}]\n{DIFF}", "malformed", "or a patch"),
    ],
)
def test_a_stray_key_or_more_json_is_refused_and_kept_as_a_chip(project, send, text, code, cause):
    with refused(code, cause) as caught:
        send(text)
    assert project.files() == {"n": b"x\n"}
    assert caught.value.chip


@pytest.mark.parametrize(
    ("text", "result"),
    [
        (f'{{"edits": [{EDIT}], "notes": [{{"why": "tidy"}}]}}', b"y\n"),
        (f'[{EDIT[:-1]}, "notes": "tidy"}}]', b"y\n"),
        ('[{"op": "remove", "file": "n", "notes": 1}]', None),
    ],
)
def test_a_call_that_was_refused_for_a_stray_key_can_be_replayed(project, ws, send, text, result):
    with refused("invalid") as caught:
        send(text)
    assert re.search("notes.* was left out", ws.replay(caught.value.chip).warnings[0])
    assert project["n"] == result


@pytest.mark.parametrize("argument", ["edits", "files"])
def test_a_list_sent_as_a_string_never_swallows_what_follows_it(project, ws, argument):
    call = ws.apply if argument == "edits" else ws.write
    with refused("malformed", "more text follows"):
        call(**{argument: '[{"file": "n:ALL", "content": "y"}], "notes": [{"why": "tidy"}]'})
    assert project.files() == {}


def test_a_list_in_a_fence_is_told_what_to_leave_out(ws):
    with refused("invalid") as caught:
        ws.apply(edits=f"```json\n[{EDIT}]\n```")
    assert "no fence" in caught.value.hint
