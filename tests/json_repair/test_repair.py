import json
import random

import pytest

from betools.journal.edits.json_repair import parse, request_id, rescue, rescue_call
from betools.journal.errors import InvalidError

TEXT = {"type": "string"}
FILE = {"type": "object", "properties": {"file": TEXT, "content": TEXT}, "required": ["file"]}
FILES = {"type": "array", "items": FILE}
WRITE = {"file": TEXT, "content": TEXT, "message": TEXT, "force": {"type": "boolean"}, "files": FILES}
SCHEMAS = {"write": {"type": "object", "properties": WRITE}, "read": FILE}
HEAD = '{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{"name":"write","arguments":'


def call(content):
    return HEAD + '{"file":"a","content":"' + content + '"}}}'


def arguments(line):
    return rescue_call(line, SCHEMAS)["params"]["arguments"]


def with_bare_quotes(text):
    return '"'.join(json.dumps(part)[1:-1] for part in text.split('"'))


@pytest.mark.parametrize(
    "content",
    [
        's = ""\nprint("hi", s)\n',
        'say "hi"',
        '"""Two\nlines."""',
        'print("a\\n", "\\"b\\"")\n',
        "if c == '\"':\n\tpass\n",
        'a 5" disk\n',
        'd = {"a": "b", "c": {"file": "e"}}\n',
        '{"a":{"b":{"c":"d"}}}',
        '[{"a":"b"},{"a":"c"}]',
        'f("a")\nx = "}}}" + "caf\u00e9 \U0001f600"\n',
        'if kind == "file":\n    dumps(x, separators=(",", ":"))\n',
        'tool = {"name":"read"}\n',
    ],
)
def test_bare_quotes_are_recovered(content):
    assert arguments(call(with_bare_quotes(content))) == {"file": "a", "content": content}


@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        ('\tsay \\"a\\"\\n\x01', '\tsay "a"\n\x01'),
        ('a = \\"b\\\\n\\"\nc\r\n', 'a = "b\\n"\nc\r\n'),
        ('r = "\\d"\nnext\n', 'r = "\\d"\nnext\n'),
        ('if a:\\n\\tfind(\\"\\d+\\.\\")\\n', 'if a:\n\tfind("\\d+\\.")\n'),
        ("digits: \\d+\\n", "digits: \\d+\n"),
        ("C:\\users", "C:\\users"),
    ],
)
def test_control_characters_and_bad_escapes_are_recovered(sent, meant):
    assert arguments(call(sent))["content"] == meant


@pytest.mark.parametrize(
    "sent",
    [
        'x = "a","file":"x',
        'say "a"","file":"x',
        'd = {"a":"b","message":"c"}',
        'q = \'"\' # "\\"; d = {"a":"b","message":"c"}',
        'say "hi"","mesage":"why',
        'if (a == "b") {","mesage":"why',
        'a 5" disk","mesage":"why',
        'say "hi"","extra":1,"message":"why',
        'say "hi"" "message":"why',
        'say "hi"",message:"why',
        'say "hi"","message" "why',
        'say "hi","message":"why',
        'say "hi""},"extra":{"a":"b',
        'say "hi"", note: "why',
        'say "hi"", \'note\': "why',
        'say "hi"" "note":"why',
        'say "hi"","note" "why',
        'a 5" disk", note: "why',
        'say "hi""}}} {"a":{"b":{"c":"d',
        'a 5" disk"}}} {"a":{"b":{"c":"d',
        'if a {"}}} Or else "x',
        'x = "}}}" + "y"',
        'print("a\\n")',
        'x = 1\\nprint("a\\n")\\n',
        "print(\"a\", end='\\n')\\n",
        'x = 1\nprint("a\\n")\n',
        's = "say \\"hi\\""',
        'p = "C:\\\\dir"',
        "C:\\dir\\new",
        "C:\\Program Files\\new\\n",
        "\\d+\\b",
        "it\\'s",
        's.replace(/\\n$/, "")',
        "\ta\\tb",
        'caf\udce9 "x"',
    ],
)
def test_a_second_reading_or_a_stray_key_is_refused(sent):
    with pytest.raises(InvalidError) as caught:
        arguments(call(sent))
    assert caught.value.code == "malformed"


def test_keys_may_come_in_any_order_with_any_spacing():
    line = """ { "method": "tools/call", "params": { "_meta": {"t": [1, {"u": "v"}]}, "arguments":
        { "content": "say "hi"" , "force": "true", "file": "a", "message": null }, "name": "write" },
        "jsonrpc": "2.0", "id": "x" }\n"""
    assert arguments(line) == {"content": 'say "hi"', "force": "true", "file": "a", "message": None}
    assert request_id(line) == "x"


@pytest.mark.parametrize(("old", "new"), [("write", "other"), ("tools/call", "ping"), ("9", "[]"), ("2.0", "1")])
def test_only_a_call_of_a_known_tool_is_rescued(old, new):
    with pytest.raises(InvalidError, match="known tool"):
        arguments(call('"a"').replace(old, new))


def test_arrays_are_recovered_item_by_item():
    text = '[{"file":"a","content":"f("x", ["y"])"}, {"content":"{"k":"v"}","file":"b"}]'
    assert rescue(text, FILES) == [
        {"file": "a", "content": 'f("x", ["y"])'},
        {"file": "b", "content": '{"k":"v"}'},
    ]
    assert rescue('["say "a"", "b"]', {"type": "array", "items": TEXT}) == ['say "a"', "b"]


@pytest.mark.parametrize(
    "text",
    [
        '[{"content":"say "a""}]',
        '[{"file":"a","content":"x = [{"a":"b"}]',
        '[{"file":"a","content":"[{"file":"b"},{"file":"c"}]"}]',
        '[{"file":"a","content":"if "x" {"},{"fiel":"b"}]',
        '[{"file":"a","content":"x"{"file":"b"}]',
        '[{"file":"a"},]',
        '[{"file":"a"}] more',
        '[{"file":"a","content":"x"}],"notes":[{"why":"tidy"}]',
        '[{"file":"a","content":"\tx"}]\n[{"why":"tidy"}]',
        '[{"file":"a","content":"\tx"} {"why":"tidy"}]',
        '[{"file":"a","content":"\tx",}, {"why":"tidy"}]',
        '[{"file":"a","content":"\tx"}, // next\n{"why":"tidy"}]',
        '[{"file":"a","content":"x","content":"y"}]',
        '[{"file":' + "9" * 5000 + "}]",
        '{"file":"a\t"}',
        "",
    ],
    ids=lambda text: text[:50],
)
def test_broken_structure_is_never_repaired(text):
    with pytest.raises(InvalidError):
        rescue(text, FILES)


def test_json_that_parses_is_taken_as_it_is_whatever_its_keys():
    text = '[{"file":"a","content":"x","notes":[{"why":"tidy"}]}]'
    assert parse(f" {text}\n", FILES) == (json.loads(text), False)
    assert parse('[{"file":"\ta"}]', FILES) == ([{"file": "\ta"}], True)


def test_deep_or_huge_text_is_refused_cleanly():
    for text in (HEAD + '{},"_meta":' + '{"a":' * 100_000, call('"' * 2_000_000)):
        with pytest.raises(InvalidError):
            arguments(text)


@pytest.mark.parametrize(
    "content",
    ['f("a")\nd = {"a":{"b":{"c":"d"}}}\n', 'f("a")\nend = "}}}"\n', 'f("a", "}}}")', 'f("a")\ng(f"}}}")'],
)
def test_a_line_cut_at_any_byte_is_refused(content):
    whole = call(with_bare_quotes(content))
    for line in (whole, whole[:-2] + ',"_meta":{"a":{"b":"c"}}}}'):
        assert arguments(line)["content"] == content
        for cut in range(len(line)):
            with pytest.raises(InvalidError):
                arguments(line[:cut])


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (HEAD + '{"content":"{"id":4}', 9),
        ('{"id":"a\\"b","meth', 'a"b'),
        ('{"jsonrpc":"2.0","id":9', None),
        ('{"id":1.5,', None),
        ('{"id":1,"id":2,', None),
        ('{"method":"tools/call","params":{"id":3,"content":"if "a" {"},"jsonrpc":"2.0","id":7}', 7),
        ('{"method":"tools/call","params":{"arguments":{"id":3,', None),
        ('{"jsonrpc":"2.0","method":"tools/call","params":{"content":"{"a":{},"id":7}', None),
        ('{"method":"tools/call","params":{"content":"{"result":{},"jsonrpc":"2.0","id":7}', None),
        ('[{"id":1}]', None),
    ],
)
def test_the_id_is_given_only_when_it_is_the_requests_own(line, expected):
    assert request_id(line) == expected


def test_random_code_is_recovered_exactly_or_refused():
    rng = random.Random(11)
    words = [
        '"file"',
        '"message"',
        '"a"',
        '""',
        '"}}}"',
        '"\\""',
        "'\"'",
        "x",
        ":",
        ",",
        "{",
        "}",
        "]",
        " ",
        "\n",
    ]
    recovered = 0
    for _ in range(4000):
        sent = {key: "".join(rng.choices(words, k=rng.randrange(9))) for key in rng.sample(list(WRITE)[:3], 2)}
        members = ",".join(f'"{key}":"{with_bare_quotes(value)}"' for key, value in sent.items())
        try:
            assert arguments(HEAD + "{" + members + "}}}") == sent
            recovered += 1
        except InvalidError:
            pass
    assert recovered > 700


def test_mangled_lines_give_a_result_or_a_refusal():
    rng = random.Random(12)
    for _ in range(4000):
        line = list(HEAD + '{"files":[{"file":"a","content":"b"}],"force":true},"_meta":{}}}')
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(line))
            line[at : at + rng.randrange(3)] = rng.choice(['"', "\\", "\\u", "\\ud800", *"{}[],:\n\0", "", "NaN"])
        assert isinstance(request_id("".join(line)), int | str | None)
        try:
            assert rescue_call("".join(line), SCHEMAS)["params"]["name"] == "write"
        except InvalidError as error:
            assert error.code == "malformed"


@pytest.mark.parametrize(
    "content",
    [r'f("a");g(`b.\nc`)', "a\n" + r"b('\.\"')", r'x = "a"\nr = re.compile(r"\bc\b")\n', r'x = 1\np = "C:\temp"\n'],
)
def test_a_backslash_in_one_of_the_texts_own_literals_is_not_decoded(content):
    with pytest.raises(InvalidError):
        arguments(call(content))


@pytest.mark.parametrize(
    "sent",
    [
        *('""hi\nthere\n""', '""hi""', 'hi" + "there', 'x = " + "1', 'line1","line2', 'a\\n",\n  "b', 'hi" "there'),
        *('hi " + name + "!', 'say "hi"" + "there', 'def f():","  pass', 'a"+"b'),
    ],
)
def test_triple_quotes_and_joined_strings_are_not_taken_for_text(sent):
    with pytest.raises(InvalidError) as caught:
        arguments(call(sent))
    assert caught.value.code == "malformed"


@pytest.mark.parametrize("content", ['x.split(",")', 's = " ".join(x)', 'f("a" + "b", "c")'])
def test_a_literal_that_holds_a_separator_is_recovered(content):
    assert arguments(call(content))["content"] == content
