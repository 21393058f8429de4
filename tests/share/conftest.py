import pytest
from machines import Team

from support import numbered


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path)


@pytest.fixture
def first(team):
    return team.start({"a.txt": numbered(12), "b.txt": numbered(5, "other"), ".gitignore": b".env\n*.log\nlocal/\n"})
