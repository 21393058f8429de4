"""Measure JSON rescue on real files: python tests/bench/rescue.py [--files N] FOLDER...

Each file, and a few lines taken from it, is sent in a tool call that is damaged in one way. Lines that
are still valid JSON never reach the rescue; they are counted apart.
"""

import argparse
import json
import random
import re
from collections import Counter, defaultdict
from pathlib import Path

from betools.journal.edits.json_repair import rescue_call
from betools.journal.errors import InvalidError

KEYS = ("file", "path", "old", "content", "message")
SCHEMAS = {"edit": {"type": "object", "properties": {key: {"type": "string"} for key in KEYS}}}


def escaping_all_but(characters):
    table = {ord(c): json.dumps(c)[1:-1] for c in [*map(chr, range(32)), '"', "\\"] if c not in characters}
    return lambda text: text.translate(table)


def with_bad_escapes(text):
    """Double a backslash only where JSON would otherwise take it for an escape."""
    return re.sub(r'\\\\(\\\\)|\\\\(?=[^"\\/bfnrtu])', lambda m: m[0] if m[1] else "\\", json.dumps(text)[1:-1])


bare_quotes = escaping_all_but('"')
DAMAGE = {
    "quotes left bare": bare_quotes,
    "raw tabs": escaping_all_but("\t"),
    "raw tabs and newlines": escaping_all_but("\t\r\n"),
    "bad escapes": with_bad_escapes,
    "nothing escaped": lambda text: text,
    "no backslash doubled": escaping_all_but("\\"),
}


def request(rng, arguments, damage):
    members = [f'"{key}":"{damage(value)}"' for key, value in arguments.items()]
    rng.shuffle(members)
    params = '"method":"tools/call","params":{"name":"edit","arguments":{' + ",".join(members) + "}}"
    return "{" + ",".join(rng.sample([params, '"jsonrpc":"2.0","id":1'], 2)) + "}"


STRAY_MEMBERS = (
    ',"note":"why"',
    ',"notes":[{"why":"tidy"}]',
    ', note: "why"',
    ", 'note': \"why\"",
    ' "note":"why"',
    ',"note" "why"',
    ';"note":"why"',
    ', // why\n"note":"why"',
)
STRAY_ENDS = (' {"a":{"b":{"c":"d"}}}', '\n{"a":{"b":{"message":"d"}}}', ',"note":{"a":{"b":"c"}}}', ' Or else "x"}}}')


def with_stray_text(rng, arguments, damage):
    """Return a call with a key that the tool lacks, and one with more text after its end. Both must be refused."""
    members = [f'"{key}":"{damage(value)}"' for key, value in arguments.items()]
    rng.shuffle(members)
    call = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"edit","arguments":{%s}}}'
    followed = call % ",".join(members) + rng.choice(STRAY_ENDS)
    members[rng.randrange(len(members))] += rng.choice(STRAY_MEMBERS)
    return call % ",".join(members), followed


def outcome(line, arguments):
    try:
        json.loads(line)
    except ValueError:
        try:
            return "recovered" if rescue_call(line, SCHEMAS)["params"]["arguments"] == arguments else "wrong"
        except InvalidError:
            return "refused"
    return "valid"


def trials(rng, text):
    lines = text.split("\n")
    at = rng.randrange(len(lines))
    part = "\n".join(lines[at : at + rng.randint(1, 8)])
    calls = {
        "files": {"file": "f", "content": text},
        "edits": {"file": "f", "old": part, "content": part + part},
    }
    for size, arguments in calls.items():
        for name, damage in DAMAGE.items():
            sent = arguments
            if "tabs" in name:
                sent = {key: value.replace("    ", "\t") for key, value in arguments.items()}
            yield f"{name}, {size}", request(rng, sent, damage), sent
        for damage in (bare_quotes, DAMAGE["raw tabs and newlines"]):
            keyed, followed = with_stray_text(rng, arguments, damage)
            yield "an unknown key, however it is written", keyed, None
            yield "more text after the end", followed, None
        line = request(rng, arguments, bare_quotes)
        for cut in rng.sample(range(len(line)), 3):
            yield "cut at a random byte", line[:cut], None
        cuts = [found.end() for found in re.finditer(r'"\s*\}\s*\}\s*\}', line[:-1])]
        for cut in rng.sample(cuts, min(len(cuts), 20)):
            yield 'cut after a `"}}}` in the text', line[:cut], None


def corpus(folders, suffix, count, rng):
    paths = sorted(path for folder in folders for path in folder.rglob("*" + suffix) if path.is_file())
    rng.shuffle(paths)
    texts = {}
    for path in paths:
        if len(texts) < count and 0 < path.stat().st_size <= 100_000:
            text = path.read_bytes().decode("utf-8", "replace")
            texts[text] = None
            if suffix == ".json":  # On one line, JSON looks most like the request around it.
                texts[re.sub(r"\n\s*", "", text)] = None
    return list(texts)[:count]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--files", type=int, default=1000, help="how many of each language")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    counts = defaultdict(Counter)
    for suffix in (".py", ".js", ".json"):
        texts = corpus(options.folders, suffix, options.files, rng)
        print(f"{len(texts)} {suffix} texts")
        for text in texts:
            for name, line, arguments in trials(rng, text):
                counts[name][outcome(line, arguments)] += 1
    columns = ("recovered", "refused", "wrong", "valid")
    print("\n| Damage | Recovered | Refused | Wrong | Still valid JSON |\n|---|--:|--:|--:|--:|")
    for name, count in sorted(counts.items()):
        print(f"| {name} | " + " | ".join(f"{count[column]:,}" for column in columns) + " |")


if __name__ == "__main__":
    main()
