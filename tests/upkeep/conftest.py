import contextlib
from functools import partial

import pytest

from betools.journal import BetError, Workspace


@pytest.fixture
def person(project):
    """Another user of the store than `ws`, with handles of its own."""
    with Workspace(project.root, session="person") as opened:
        yield opened


def record_external(name, operation):
    with operation.journal.write() as transaction:
        transaction.record_external([operation.tree.file_state(name)])


@pytest.fixture
def meddle(project):
    """One random edit, move, removal, undo or change by a person. It may be refused."""

    def once(rng, ws, names=("a", "a", "a", "b", "d/c")):
        name, other = rng.choice(names), rng.choice(names)
        lines = (project[name] or b"").splitlines(keepends=True)
        line = rng.randint(1, max(len(lines), 1))
        text = "".join(rng.choice(["x", "}", f"n{rng.random():.5}"]) + "\n" for _ in range(rng.randint(1, 3)))
        recent = [entry.id for entry in ws.log(limit=15).entries] or ["e1"]
        with contextlib.suppress(BetError):
            match rng.randrange(12) if lines else rng.choice([0, 0, 6]):
                case 0:
                    ws.write(files=[{"file": each, "content": text * 3} for each in {name, other}])
                case 1 | 2 | 3:
                    ws.replace(name, start=line, content=text)
                case 4:
                    ws.insert(name, after_line=line, content=text)
                case 5:
                    ws.apply([rng.choice([{"op": "move", "to": f"{name}2"}, {"op": "remove"}]) | {"file": name}])
                case 6 | 7 | 8:
                    ws.rollback(rng.choice(recent), force=rng.random() < 0.4)
                case 9:
                    ws.redo()
                case 10:
                    project[name] = b"".join([*lines[:line], b"human\n", *lines[line:]])
                    ws.insert(name, after_line=0, content=text)
                case 11:  # the file goes, the journal learns of it, and it comes back
                    project[name] = None
                    ws._service.run(partial(record_external, name), "write")
                    project[name] = b"".join(lines)
                    ws.insert(name, after_line=0, content=text)

    return once
