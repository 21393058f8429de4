"""Reading and editing a notebook's cells as plain source."""

import json

import pytest

from support import refused

FORMS = {
    "jupyter": lambda book: json.dumps(book, indent=1, ensure_ascii=False) + "\n",
    "windows": lambda book: "\ufeff" + json.dumps(book, indent=2, ensure_ascii=False).replace("\n", "\r\n"),
    "escaped": lambda book: json.dumps(book, indent="\t"),
    "compact": lambda book: json.dumps(book, separators=(",", ":"), ensure_ascii=False),
}


def notebook(*sources, form="jupyter", ids=True):
    def cell(source):
        own = {"id": source[:1] or "empty"} if ids else {}
        rest = {"metadata": {}, "outputs": [{"text": ['é "source": []\n']}], "source": source.splitlines(True)}
        return {"cell_type": "code", "execution_count": 1, **own, **rest}

    book = {"cells": [cell(source) for source in sources], "metadata": {"name": "é"}, "nbformat": 4}
    return FORMS[form](book | {"nbformat_minor": 5 if ids else 2}).encode()


def cell(value):
    return {"kind": "cell", "value": value}


def sources(project):
    return ["".join(one["source"]) for one in json.loads(project["n.ipynb"])["cells"]]


@pytest.mark.parametrize("form", FORMS)
def test_only_the_source_changes_and_it_is_written_as_the_file_is(project, ws, form):
    project["n.ipynb"] = before = notebook("a = 1\nb = 2", "c = 3", "d\n", form=form)
    ws.replace("n.ipynb", target=cell("a"), content='a = "ü\\"\r\nb = 2\n')
    ws.replace("n.ipynb", target=cell(2), old="3", content="4\ne = 5")
    ws.insert("n.ipynb", target=cell("3"), after_line=-1, content="f")
    assert project["n.ipynb"] == notebook('a = "ü\\"\nb = 2', "c = 4\ne = 5", "d\nf\n", form=form)
    ws.rollback(step=3)
    assert project["n.ipynb"] == before


@pytest.mark.parametrize("form", FORMS)
def test_cells_are_deleted(project, ws, form):
    for gone in ("a", "b", "c", "ab", "bc", "ac", "abc"):
        project["n.ipynb"] = notebook(*"abc", form=form)
        ws.apply([{"op": "delete", "target": cell(name)} for name in gone], file="n.ipynb")
        assert project["n.ipynb"] == notebook(*(name for name in "abc" if name not in gone), form=form)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("ids", [True, False])
def test_cells_are_added(project, ws, form, ids):
    project["n.ipynb"] = notebook(form=form, ids=ids)
    ws.insert("n.ipynb", target=cell(0), content="x\n")
    added = [
        {"op": "insert", "target": cell(after), "content": text} for after, text in ((-1, "x"), (0, "top"), (1, "z"))
    ]
    ws.apply(
        [*added, {"op": "insert", "target": cell(0), "content": "# T\nü", "cell_type": "markdown"}], file="n.ipynb"
    )
    book = json.loads(project["n.ipynb"])
    assert sources(project) == ["top", "# T\nü", "x", "x", "z"]
    assert [sorted(one.keys() - {"id"}) for one in book["cells"][:2]] == [
        ["cell_type", "execution_count", "metadata", "outputs", "source"],
        ["cell_type", "metadata", "source"],
    ]
    assert len({one.get("id") for one in book["cells"]}) == (5 if ids else 1)
    assert project["n.ipynb"] == FORMS[form](book).encode()


def test_a_source_that_is_empty_or_one_string_is_edited(project, ws):
    project["n.ipynb"] = notebook("")
    ws.replace("n.ipynb", target=cell(1), content="e = 1\ne = 2\n")
    assert project["n.ipynb"] == notebook("e = 1\ne = 2").replace(b'"id": "e"', b'"id": "empty"')
    project["n.ipynb"] = b'{"cells": [{"cell_type": "code", "source": "a\\nb"}]}'
    ws.delete("n.ipynb:1", target=cell(1))
    assert project["n.ipynb"] == b'{"cells": [{"cell_type": "code", "source": "b"}]}'


def test_cells_are_listed_and_read(project, ws):
    project["n.ipynb"] = notebook('a = "x"\nb = 2', "c")
    assert [scope.name for scope in ws.read("n.ipynb", outline=True).outline] == [
        '1 (code, id a): a = "x"',
        "2 (code, id c): c",
    ]
    found = ws.read("n.ipynb", target=cell("a"))
    assert (found.content, found.total, found.cell) == ('1\ta = "x"\n2\tb = 2', 2, "1 (code, id a)")
    assert project.run("read", "n.ipynb:2", "--target", "cell:1").stdout.endswith(b"\n2\tb = 2\n")
    assert "`outline` lists its cells" in ws.read("n.ipynb").warnings[0]


@pytest.mark.parametrize("ids", [True, False])
def test_an_edit_follows_its_cell_and_its_lines_since_the_view(project, ws, ids):
    project["n.ipynb"] = notebook("a\nb\nc", "x", ids=ids)
    view = ws.read("n.ipynb", target=cell(1)).viewed_code_id
    ws.insert("n.ipynb:1", target=cell(1), content="new", viewed_code_id=view)
    ws.replace("n.ipynb:3", target=cell(1), content="C", viewed_code_id=view)
    ws.insert("n.ipynb", target=cell(0), content="top")
    ws.replace("n.ipynb", target=cell(2), content="X", viewed_code_id=view)
    assert sources(project) == ["top", "a\nnew\nb\nC", "X"]
    with refused("stale"):
        ws.replace("n.ipynb:3", target=cell(1), content="again", viewed_code_id=view)


def test_a_persons_change_to_a_cell_is_not_overwritten_unseen(project):
    project["n.ipynb"] = notebook("a = 1", "b = 1")
    server = project.serve()
    server("be-read", file="n.ipynb", target=cell("a"))
    project["n.ipynb"] = notebook("a = 1\nmine = 2", "b = 1")
    refusal = server("be-replace", file="n.ipynb", target=cell("a"), content="a = 3")
    assert (refusal["code"], "2\tmine = 2" in refusal["message"]) == ("stale", True)
    assert server("be-replay", chip=refusal["chip"])["code"] == "stale"
    assert server("be-replace", file="n.ipynb", target=cell("b"), content="b = 2")["status"] == "ok"
    assert server("be-replay", chip=refusal["chip"], viewed_code_id=refusal["viewed_code_id"])["status"] == "ok"
    project["n.ipynb"] = notebook("new", "a = 3", "b = 2")
    assert "is now cell 3" in server("be-delete", file="n.ipynb", target=cell(2))["message"]


def test_what_cannot_be_done_to_a_cell_is_refused(project, ws):
    project["n.ipynb"], project["bad.ipynb"], project["a.json"] = notebook("a", "b"), b'{"cells": [1 2]}', b"[]"
    before = project.files()
    for value in ("0", "3", "nope"):
        with refused("not_found", "2 cells, counted from 1"):
            ws.replace("n.ipynb", target=cell(value), content="x")
    for name in ("bad.ipynb", "a.json"):
        with refused("malformed"):
            ws.read(name, target=cell(1))
    with refused("mismatch", "cell 1 of n.ipynb") as caught:
        ws.replace("n.ipynb", target=cell(1), old="b", content="x")
    assert ws.views.get(caught.value.viewed_code_id).file == "n.ipynb"
    for other in ({"op": "delete"}, {"content": "y"}, {"op": "move", "to": "m.ipynb"}):
        with refused("invalid"):
            ws.apply([{"target": cell(1), "content": "x"}, {"target": cell(1), **other}], file="n.ipynb")
    assert project.files() == before


@pytest.mark.parametrize("form", ["jupyter", "compact"])
def test_a_cell_gets_the_checks_of_new_text(project, ws, form):
    code = "a = 0\n" + "".join(f"step_{n}(a)\n" for n in range(20))
    project["n.ipynb"] = before = notebook("x = 1\ny = 2\nz = 3", code, "q\nr", form=form)
    shown = ws.read("n.ipynb", target=cell(2)).content
    for content in ("a = 1\n# ... rest of the code unchanged ...", shown.replace("a = 0", "a = 1")):
        with refused("rejected", "cell 2 of n.ipynb"):
            ws.replace("n.ipynb", target=cell(2), content=content)
    assert project["n.ipynb"] == before


def test_inserts_into_an_empty_cell_stay_lines(project, ws):
    project["n.ipynb"] = notebook("")
    ws.apply([{"op": "insert", "target": cell(1), "after_line": -1, "content": text} for text in "pq"], file="n.ipynb")
    assert sources(project) == ["p\nq"]


def test_a_new_cell_in_an_old_ones_place_is_not_taken_for_it(project, ws):
    project["n.ipynb"] = notebook(*"abc", ids=False)
    view = ws.read("n.ipynb", outline=True).viewed_code_id
    ws.apply([{"op": "delete", "target": cell(2)}, {"op": "insert", "target": cell(1), "content": "x"}], file="n.ipynb")
    with refused("stale"):
        ws.delete("n.ipynb", target=cell(2), viewed_code_id=view)


def test_a_replay_stays_in_its_cell(project, ws):
    project["n.ipynb"] = notebook("a\nb", "c")
    with refused("invalid") as caught:
        ws.replace("n.ipynb:9", target=cell(1), content="x")
    ws.replay(caught.value.chip, start=2)
    with refused("not_found") as caught:
        ws.insert("n.ipynb", target=cell(9), content="y", cell_type="markdown")
    assert ws.replay(caught.value.chip, target=cell(-1)).warnings == ()
    with refused("mismatch") as caught:
        ws.apply([{"target": cell(2), "content": "z"}, {"target": cell(1), "old": "no", "content": ""}], file="n.ipynb")
    ws.insert("n.ipynb", target=cell(0), content="top")
    ws.replay(caught.value.chip, skip=[2])
    assert sources(project) == ["top", "a\nx", "z", "y"]


def test_a_line_with_half_a_character_stays(project, ws):
    project["n.ipynb"] = notebook("a\ud83d\nb", form="escaped")
    ws.replace("n.ipynb:2", target=cell(1), content="c")
    assert project["n.ipynb"] == notebook("a\ud83d\nc", form="escaped")
