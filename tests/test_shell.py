"""Splitting a command line, and the outline of one that writes a secret file."""

import random

import pytest

from betools.journal.secrets import mask_written
from betools.journal.shell import commands, invocations, tokens


def values(command):
    return [word.value for word in command.words]


def test_commands_have_their_words_redirects_and_here_documents():
    first, second, third = commands("cat <<A 2>'e r' x | tee \"a b\"c\\ d <<-'B'\none; 1\nA\n\ttwo\n\tB\nls")
    assert [values(first), values(second), values(third)] == [["cat", "x"], ["tee", "a bc d"], ["ls"]]
    assert [(operator, target.source) for operator, target in first.redirects] == [("2>", "'e r'"), ("<<", "one; 1\n")]
    assert [target.source for _, target in second.redirects] == ["\ttwo\n"]


def test_any_text_is_split_and_every_token_knows_its_place():
    rng = random.Random(1)
    for _ in range(2000):
        line = "".join(rng.choices([*"a \n\t'\"\\;|&(){}<>$#é", "<<E", "\nE\n", "mv "], k=rng.randint(0, 20)))
        assert all(line.startswith(token.source, token.start) for token in tokens(line))
        assert all(command.words[0].source.startswith("mv") for command in invocations(line, "mv"))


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
