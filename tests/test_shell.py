"""Splitting a command line, and the outline of one that writes a secret file."""

import random

import pytest

from betools.journal.secrets import mask_written
from betools.journal.shell import invocations, parse


def values(words):
    return [word.value for word in words]


def test_commands_have_their_words_redirects_and_here_documents():
    pipe, ls = parse("cat <<A 2>'e r' x | tee \"a b\"c\\ d <<-'B'\none; 1\nA\n\ttwo\n\tB\nls").commands
    (cat, *redirects), (tee, heredoc) = (command.parts for command in pipe.parts)
    assert [values(command.parts) for command in (cat, tee, ls)] == [["cat", "x"], ["tee", "a bc d"], ["ls"]]
    assert [(node.source, *values(node.parts)) for node in redirects] == [("<<", "one; 1\n"), ("2>", "e r")]
    assert values(heredoc.parts) == ["\ttwo\n"]


def test_any_text_is_split_and_every_token_knows_its_place():
    rng = random.Random(1)
    for _ in range(2000):
        line = "".join(rng.choices([*"a \n\t'\"\\;|&(){}<>$#é", "<<E", "\nE\n", "mv "], k=rng.randint(0, 20)))
        assert all(line.startswith(token.source, token.start) for token in parse(line).tokens)
        assert all(words[0].source.startswith("mv") for words in invocations(line, "mv"))


@pytest.mark.parametrize(
    "line",
    [
        "cd . && sudo mv ../n 'a b' 2>/dev/null",
        "/bin/mv ../n a\\ b",
        "# don't\nmv ../n 'a b'",
        "sh -c 'mv ../n \"a b\"'; ls",
        "os.system(\"mv ../n 'a b'\")",
        "bash <<E\nmv ../n 'a b'\nE",
        "if ($a) { Move-Item ../n 'a b' }\n",
    ],
)
def test_a_program_is_found_wherever_it_may_run(line):
    assert [values(command)[1:] for command in invocations(line, "mv|Move-Item")] == [["../n", "a b"]]


def test_part_of_a_word_is_no_program():
    assert not list(invocations("mvn test; cat a.mv b; git-mv a b", "mv"))


@pytest.mark.parametrize(
    ("command", "outline"),
    [
        ("echo -n pw > .env; mv a b", "echo -n [masked] > .env; mv a b"),
        ("cat > .env <<E; mv a b\npw\nE\nls x", "cat > .env <<E; mv a b\n[masked]\nE\nls [masked]"),
        ("cat > .env <<E\n E\npw\nEx\npw", "cat > .env <<E\n[masked]\n"),
        ("echo > .env 'pw\npw", "echo > .env [masked]"),
        ("Set-Content .env -Value @'\npw\n'@", "Set-Content .env [masked] [masked]"),
        ("(" * 5000 + "echo pw > .env", "(" * 5000 + "echo [masked] > .env"),
    ],
    ids=["plain", "heredoc", "unended heredoc", "unclosed quote", "PowerShell", "nested"],
)
def test_the_outline_keeps_programs_and_file_names(command, outline):
    assert mask_written(command) == outline


@pytest.mark.parametrize("writer", ["tee .env", "echo >& .env", "cp /dev/stdin .env <<< a"])
def test_text_is_never_taken_for_a_program_or_a_file(writer):
    texts = ["<<< PW", "<<<'PW'", "$(PW)", "`a; PW`", "${a:-;PW }", '"$(a ";PW ")"', "$'\\';PW '", "(PW)", "# ;PW"]
    texts += ["; a=(PW)", "; [[ a && PW ]]", "; case a in\nPW) esac", "; a $(b) PW", "; a { PW }", "; a <<E PW"]
    texts += ["<<E\n\tE\nPW\nE", "<<E\n\\\\\\\nE\nPW\nE", "<<@\nPW\n@", "@'\nit's\nPW\n'@"]
    assert [text for text in texts if "PW" in mask_written(f"{writer} {text}")] == []
