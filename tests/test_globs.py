"""The plain dialect of patterns, which guards files and so must match exactly what `fnmatch` does."""

import random
from fnmatch import fnmatchcase

import pytest

from betools.journal.globs import IgnoreRules, any_of, matches
from betools.journal.secrets import FILES

PIECES = [*"ab/*?[]!^-\\.&~|\n", "**", "**/", "/**/", "./", "[ab]", "[!a]", "[^a]", "[a-c]", "[b-a]", "[[:alpha:]]"]
LETTERS = "abc/[]!^-\\.*:&\n"


def reference(pattern, path):
    names = path.split("/")
    if "/" in pattern.rstrip("/"):
        names = ["/".join(names[:n]) for n in range(1, len(names) + 1)]
    bare = pattern.removeprefix("./").strip("/")
    forms = {bare, bare.removeprefix("**/"), bare.replace("/**/", "/")}
    return any(fnmatchcase(name, form) for name in names for form in forms)


def like(rng, pattern):
    """A path that has a fair chance of matching."""
    return "".join(c if rng.random() < 0.7 else "".join(rng.choices(LETTERS, k=rng.randint(0, 2))) for c in pattern)


def test_a_plain_pattern_matches_what_fnmatch_does():
    rng, found = random.Random(1), 0
    for _ in range(2000):
        pattern = "".join(rng.choices(PIECES, k=rng.randint(0, 6)))
        for path in (like(rng, text) for text in (pattern, "a", "a/b", "b/a/ab") for _ in range(3)):
            assert matches(pattern, path) == reference(pattern, path), (pattern, path)
            found += matches(pattern, path)
    assert found > 2000


def test_a_plain_set_holds_what_it_does_for_fnmatch():
    rng = random.Random(2)
    odd = ["[b-a!]", "[b-a!c]", "[b-a!-c]", "[!b-a]", "[]-a]", "[!]]", "[!-a]", "[a--]", "[--a]", "[a-b-c]", "[\\]"]
    for pattern in odd + [f"[{''.join(rng.choices('ac!^--]/[&', k=rng.randint(0, 7)))}]" for _ in range(2000)]:
        for letter in LETTERS:
            assert bool(any_of([pattern]).match(letter)) == fnmatchcase(letter, pattern), (pattern, letter)


def test_the_built_in_secret_names_match_what_fnmatch_does():
    rng, compiled = random.Random(3), any_of(FILES)
    for name in (like(rng, pattern) for pattern in FILES for _ in range(40)):
        assert bool(compiled.match(name)) == any(fnmatchcase(name, pattern) for pattern in FILES), name


@pytest.mark.parametrize(
    ("pattern", "path", "plain"), [("src/*.py", "src/a/b.py", True), ("[^a]", "a", True), ("\\*", "*", False)]
)
def test_where_the_dialects_differ(pattern, path, plain):
    assert (matches(pattern, path), bool(IgnoreRules(pattern).ignores(path, False))) == (plain, not plain)


def test_no_plain_pattern_takes_exponential_time():
    assert not matches("*a" * 40 + "b", "a" * 200)
    assert not matches("**/a/" * 40 + "b", "a/" * 100 + "a")
