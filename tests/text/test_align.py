import random
from functools import cache

from hypothesis import given, settings
from hypothesis import strategies as st

from betools.journal.model import Hunk
from betools.journal.text.align import infer


def lines(text):
    return [c.encode() for c in text]


def kept(old, hunks):
    """Which old line became which new one."""
    pairs, line, shift = set(), 0, 0
    for hunk in [*hunks, Hunk(len(old), 0, 0)]:
        pairs |= {(n, n + shift) for n in range(line, hunk.start)}
        line, shift = hunk.end, shift + hunk.added - hunk.removed
    return pairs


def certain(old, new):
    """The rule, worked out the slow and obvious way."""

    @cache
    def best(i, j):
        if i == len(old) or j == len(new):
            return 0, frozenset()
        ways = [best(i + 1, j), best(i, j + 1)]
        if old[i] == new[j]:
            size, pairs = best(i + 1, j + 1)
            ways.append((size + 1, pairs | {(i, j)}))
        longest = max(size for size, _ in ways)
        return longest, frozenset.intersection(*(pairs for size, pairs in ways if size == longest))

    def run_is_unique(i, j):
        while i and j and old[i - 1] == new[j - 1]:
            i, j = i - 1, j - 1
        size = 0
        while i + size < len(old) and j + size < len(new) and old[i + size] == new[j + size]:
            size += 1
        run = old[i : i + size]
        return all(sum(text[n : n + size] == run for n in range(len(text))) == 1 for text in (old, new))

    return {pair for pair in best(0, 0)[1] if run_is_unique(*pair)}


@settings(max_examples=1500)
@given(st.text("abcde", max_size=12), st.text("abcdf", max_size=12))
def test_keeps_exactly_the_lines_that_the_rule_allows(old, new):
    assert kept(old, infer(lines(old), lines(new))) == certain(old, new)


def test_never_contradicts_tracked_identity_when_the_change_was_a_shortest_one():
    rng, checked = random.Random(1), 0
    for _ in range(3000):
        alphabet = "xy}abcdefgh"[: rng.randint(1, 11)]
        old = [(n, rng.choice(alphabet)) for n in range(rng.randint(1, 25))]
        at = rng.randrange(len(old))
        new = list(old)
        if rng.random() < 0.5:
            del new[at : at + rng.randint(1, 4)]
        else:
            new[at:at] = [(None, rng.choice(alphabet)) for _ in range(rng.randint(1, 4))]
        for i, j in kept(old, infer(lines(c for _, c in old), lines(c for _, c in new))):
            assert new[j][0] == i
            checked += 1
    assert checked > 10_000


def test_a_duplicated_line_has_no_certain_place():
    assert infer(lines("abc"), lines("abbc")) == (Hunk(1, 1, 2, uncertain_edges=3),)


def test_changes_at_both_ends_of_a_long_file_stay_apart():
    old = [b"%d" % (n // 2) if n % 2 else b"" for n in range(100_000)]
    assert [hunk[:3] for hunk in infer(old, [b"top", *old, b"end"])] == [(0, 0, 1), (100_000, 0, 1)]


def test_a_change_too_large_to_work_out_is_one_hunk_between_the_certain_ends():
    rng = random.Random(2)
    old, new = ([b"head", *(rng.choice([b"x", b"y", b"z"]) for _ in range(9000)), b"tail"] for _ in range(2))
    assert [hunk[:3] for hunk in infer(old, new)] == [(1, 9000, 9000)]
