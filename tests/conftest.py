import os
import shutil
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import folding
import pytest
from hypothesis import HealthCheck, settings

from betools.cli import resident_control
from betools.journal import Workspace, location
from betools.journal.log import transaction
from support import Project, use_git_format

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def tmp_path(request, tmp_path):
    """A test marked `real_disk` stays in the system's temp folder when pytest's own is moved, as to a tmpfs."""
    if "PYTEST_DEBUG_TEMPROOT" in os.environ and request.node.get_closest_marker("real_disk"):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as top:
            (folder := Path(top).resolve() / tmp_path.name).mkdir(0o700)
            yield folder
    else:
        yield tmp_path


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """No test sees the real home folder, its settings or its stores, or leaves a resident process."""
    for name in [name for name in os.environ if name.startswith(("BET_", "XDG_", "GIT_", "CLAUDE_"))]:
        if not name.startswith("BET_TEST_"):
            monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    for name, folder in (("APPDATA", "Roaming"), ("LOCALAPPDATA", "Local")):
        for variable in (name, f"WIN_PD_OVERRIDE_{name.replace('LOCAL', 'LOCAL_')}"):  # platformdirs reads the second
            monkeypatch.setenv(variable, str(tmp_path / "home/AppData" / folder))
    if os.environ.get("BET_TEST_FOLDING"):
        folding.switch_on(monkeypatch)
    monkeypatch.setenv("BET_HOME", str(tmp_path / "stores"))
    monkeypatch.setenv("BET_RESIDENT", os.environ.get("BET_TEST_RESIDENT", "0"))
    monkeypatch.setenv("GIT_CONFIG_SYSTEM", str(Path(__file__).with_name("gitconfig")))
    use_git_format(monkeypatch, os.environ.get("BET_TEST_GIT", ""))
    yield
    if os.environ.get("BET_RESIDENT") != "0":
        roots = list(location.roots(str(tmp_path / "stores")))
        shutil.rmtree(tmp_path / "stores", ignore_errors=True)  # which ends a process that is only starting now
        for root in roots:
            resident_control.stop(root)


@pytest.fixture(params=["ordinary", "reftable", "sha256"])
def git_format(request, monkeypatch):
    """`git init` makes a repository of each format in turn. libgit2 opens only the first."""
    use_git_format(monkeypatch, request.param)
    return request.param


@pytest.fixture
def folding_disk(monkeypatch):
    """The project's disk ignores case and Unicode form."""
    folding.switch_on(monkeypatch)


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path / "project")
    yield made
    made.close()


@pytest.fixture
def ws(project):
    with Workspace(project.root, session="agent") as workspace:
        yield workspace


@pytest.fixture
def ago(monkeypatch):
    """`ago(days=3)` dates the entries that this process makes from then on."""

    def set_clock(**span):
        monkeypatch.setattr(transaction, "now", lambda: datetime.now(UTC) - timedelta(**span))

    return set_clock
