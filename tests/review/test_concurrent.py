"""A review takes long, so it lets go of the store's lock. It must still show one state of the journal."""

import pytest
from reviewing import agent_fixture  # noqa: F401

from betools.journal.review import session


@pytest.fixture
def meanwhile(monkeypatch):
    """Do something in the middle of the next review."""

    def plan(work):
        def net_diffs(*arguments, real=session.net_diffs, **options):
            monkeypatch.setattr(session, "net_diffs", real)
            work()
            return real(*arguments, **options)

        monkeypatch.setattr(session, "net_diffs", net_diffs)

    return plan


def test_an_edit_need_not_wait_and_is_not_in_the_review(agent, project, ws, meanwhile):
    first = agent.change({"a": "1\n"})
    meanwhile(lambda: project.json("write", "b", "-c", "2", env={"BET_SESSION": "agent"}))
    review = ws.review("agent")
    assert ([entry.id for entry in review.entries], [file.path for file in review.files]) == ([first], ["a"])
    assert [file.path for file in ws.review("agent").files] == ["a", "b"]
    ws.rollback(session="agent")
    assert project.files() == {}


def test_a_review_starts_again_if_history_goes_meanwhile(agent, project, ws, meanwhile):
    agent.change({"a": "1\n", "b": "to be forgotten\n"})
    meanwhile(lambda: project.json("forget", "b", "--yes"))
    review = ws.review("agent", patch=True)
    assert [file.path for file in review.files] == ["a"]
    assert review == ws.review("agent", patch=True)
