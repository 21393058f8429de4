"""`gc`, `forget` and `doctor` handle every kind of record that `journal/log/tables.py` declares."""

import json
import os
import time
from datetime import timedelta
from pathlib import Path

import pytest

from betools.journal.log import tables
from betools.journal.log.tables import STATE_FILES, TABLES
from betools.journal.maintenance.doctor import examine
from betools.journal.model import File
from support import checkpoint, connect, fsck, git, send_hook

SECRET = "KEY=plum-42\n"
DURABLE = [file.name for file in STATE_FILES if not file.is_cache]
CACHES = [file.name for file in STATE_FILES if file.is_cache]


def each_table_with(name, values):
    """Pair each table with one of the values in turn, or with all of them if BET_TEST_ROUNDS is set."""
    pairs = [
        (table.name, value)
        for row, table in enumerate(TABLES)
        for column, value in enumerate(values)
        if "BET_TEST_ROUNDS" in os.environ or table is tables.COUNTERS or row % len(values) == column
    ]
    return pytest.mark.parametrize(("table", name), pairs)


def sample_rows(number, path, text):
    """A row for each table, and its content. A table that is added to `TABLES` needs one here."""
    comments = {"c1": {"side": "new", "line": 1, "quote": text, "text": "Why?"}}
    return {
        tables.VIEWS: (tables.ViewRow(path, time.time()), text.encode()),
        tables.CHIPS: (tables.ChipRow("saved", text, [path], time=time.time()), text.encode()),
        tables.MARKS: (tables.MarkRow("agent", path, time.time(), comments), None),
        tables.FEEDBACK: (tables.FeedbackRow("agent", time.time(), ["c1"]), None),
        tables.LOOKS: (tables.LookRow("agent", time.time(), number, number), None),
        tables.ACCEPTED: (tables.AcceptedRow(number), None),
        tables.FETCHED: (tables.FetchedRow("origin", f"refs/{number}", time.time(), paths=[path]), text.encode()),
        tables.PUSHED: (tables.PushedRow("origin", "agent", "0" * 40, [path]), None),
        tables.EXCLUDED: (tables.ExcludedRow([f"*.{number}"]), None),
        tables.LEFTOVERS: (tables.LeftoverRow([f"stuck{number}"]), None),
        tables.COUNTERS: (tables.CounterRow(number), None),
    }


@pytest.fixture
def store(project, ws):
    """A store with every state file, and in each table the rows `1`, about `kept`, and `2`, about `private`."""
    project[".env"] = b"TOKEN=pear-7777\n"
    ws.write(files=[{"file": "kept", "content": "kept\n"}, {"file": "private", "content": SECRET}])
    send_hook(project, "PreToolUse", "Bash", {"command": f"echo {SECRET}"})
    for key in "12":  # a folder under a temp file's name cannot be swept, so its row stays
        (project.root / f"stuck{key}/.bet-{key}-0.tmp").mkdir(parents=True)

    def fill(operation):
        for number, path, text in ((1, "kept", "kept\n"), (2, "private", SECRET)):
            rows = sample_rows(number, path, text)
            for table in TABLES:
                operation.journal.rows(table).put(str(number), *rows[table])
        operation.journal.add_paths(tables.FORGOTTEN, ["elsewhere"])
        operation.journal.add_paths(tables.MASKED, ["elsewhere"])
        operation.journal.add_paths(tables.WITHHELD, ["elsewhere"])
        operation.journal.save(tables.TOLD, {"run-1": tables.Told(1, [1])})

    ws._service.run(fill, "write")
    assert [name for name in DURABLE + CACHES if not Path(ws.store, name).exists()] == []
    return Path(ws.store)


def keys(store):
    return {table.name: sorted(path.name for path in (store / "refs" / table.name).iterdir()) for table in TABLES}


def problems(project, *, mend=False):
    with connect(project.root) as service:
        return [check for check in examine(service, mend=mend) if check.result == "problem"]


def overwrite(path, data):
    path.unlink()
    path.write_bytes(data)


def truncate_row(store, ref):
    checkpoint(store)
    name = (store / ref).read_text().strip()
    overwrite(store / "objects" / name[:2] / name[2:], b"")


def truncate_ref(store, ref):
    checkpoint(store)
    overwrite(store / ref, b"")


def point_at_a_file(store, ref):
    """Every object can still be read, but the row cannot."""
    overwrite(store / ref, File(b"kept\n", 0).version.blob.encode())


def give_fields_the_wrong_type(store, ref):
    fields = json.loads(git("--git-dir", store, "show", f"{ref}:meta.json"))
    meta = json.dumps({name: 1 if isinstance(value, list) else [] for name, value in fields.items()})
    blob = git("--git-dir", store, "hash-object", "-w", "--stdin", stdin=meta.encode()).strip()
    overwrite(store / ref, git("--git-dir", store, "mktree", stdin=b"100644 blob %b\tmeta.json\n" % blob))


@each_table_with("damage", [truncate_row, truncate_ref, point_at_a_file, give_fields_the_wrong_type])
def test_doctor_reports_and_mends_a_damaged_row(project, store, table, damage):
    damage(store, f"refs/{table}/1")
    (problem,) = problems(project)
    assert (f"{table}/1" in problem.message, "--mend" in problem.hint) == (True, True)
    assert problems(project, mend=True) == []
    assert keys(store)[table] == (["1", "2"] if table == "counters" else ["2"])


@pytest.mark.parametrize("name", DURABLE)
def test_doctor_reports_a_damaged_state_file_and_never_drops_it(project, store, name):
    overwrite(store / name, b'{"paths": [')
    for flags in ((), ("--mend",)):
        (problem,) = (check for check in project.json("doctor", *flags)["checks"] if check["result"] == "problem")
        assert (f"{name} is damaged" in problem["message"], "Correct that file" in problem["hint"]) == (True, True)


@pytest.mark.parametrize("name", CACHES)
def test_a_damaged_cache_counts_as_absent_so_it_is_no_problem(project, store, name):
    overwrite(store / name, (store / name).read_bytes()[:-5])
    assert problems(project) == []
    for command in (["gc"], ["forget", "private", "--yes"], ["snapshot"]):
        assert project.json(*command)["status"] == "ok"


def test_gc_keeps_every_row_and_state_file_that_has_not_expired(project, ws, store):
    before = keys(store), [(store / name).read_bytes() for name in DURABLE + CACHES]
    assert ws.gc().warnings == ()
    assert (keys(store), [(store / name).read_bytes() for name in DURABLE + CACHES]) == before
    assert problems(project) == []
    fsck(store)


def test_gc_drops_the_rows_that_expire_with_the_history(project, ws, store):
    ws.gc(keep=timedelta(0))
    assert [table for table, left in keys(store).items() if "1" not in left] == [
        "marks",
        "feedback",
        "looks",
        "accepted",
        "fetched",
    ]
    assert problems(project) == []


def test_forget_drops_the_rows_about_a_file_and_keeps_the_others(project, store):
    assert project.json("forget", "private", "--yes")["status"] == "ok"
    about_files = ("views", "chips", "marks", "fetched", "pushed")
    assert keys(store) == {table.name: ["1"] if table.name in about_files else ["1", "2"] for table in TABLES}
    files = b"".join(path.read_bytes() for path in store.rglob("*") if path.is_file())
    assert b"plum-42" not in files + git("--git-dir", store, "cat-file", "--batch-all-objects", "--batch")
    assert problems(project) == []
    fsck(store)


@each_table_with("command", ["gc", "forget private --yes"])
def test_gc_and_forget_get_past_a_damaged_row(project, store, table, command):
    truncate_row(store, f"refs/{table}/1")
    assert project.json(*command.split())["status"] == "ok"
    assert ("1" in keys(store)[table]) == (table == "counters")
    assert problems(project) == []


@pytest.mark.parametrize("counters", ["sound", "damaged"])
@pytest.mark.parametrize("command", ["gc --keep 0s", "forget private --yes"])
def test_no_chip_or_transaction_number_is_given_out_again(project, ws, command, counters):
    """Only the counters can tell, since the chip and the transactions that had the numbers are gone."""
    ws.write("private", content=SECRET)
    ws.chips.save(SECRET)
    ws._service.run(lambda operation: operation.journal.rows(tables.CHIPS).drop("1"), "write")
    with ws.transaction() as committed:
        committed.write("private", content=SECRET * 2)
    ws.transaction().abort()
    for name in ("chips", "trx") if counters == "damaged" else ():
        truncate_row(Path(ws.store), f"refs/counters/{name}")
    assert project.json(*command.split())["status"] == "ok"
    ws.chips.save("new")
    assert [chip.id > 1 for chip in ws.chips.list()] == [True]
    assert int(ws.transaction().id.removeprefix("t")) > 2
