"""bet snapshot, and bet run, which runs a command as if bet were not in between."""

from __future__ import annotations

import contextlib
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import TYPE_CHECKING, NoReturn, TypeVar

import click

from ...journal.caller import new_session
from ...journal.errors import BetError
from ...journal.location import tmpdir
from ...journal.log.reader import Query
from ...journal.model import listing, plural
from ...journal.processes import command_line
from ...journal.record.calls import CallEvent, Result
from ...journal.service import Service
from .. import options
from ..options import command, open_service
from ..progress import scanning
from ..terminal import note, report, show_error, wants_json, where_to_run

if TYPE_CHECKING:
    from ...journal.record.recorder import Recorder

T = TypeVar("T")
_KEYS = ("SIGINT", "SIGQUIT", "SIGBREAK")
_PASSED = (*_KEYS, "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGALRM")


@command("""
    bet run -- aider
    bet run -- npx prettier --write .
    bet run --session upgrade -- ./migrate.sh
    """)
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
@options.author()
def run(words: tuple[str, ...]) -> None:
    """Run a command, and record what changes as a session.

    The command gets the terminal and signals, and its exit status is bet's. It is not started unless the
    files are safely in the store. With -o json, bet's report is the last line of the output.
    """
    opened = open_service(agent=os.path.basename(words[0]), default_session=new_session("run-"))
    session = opened.caller.session or opened.run(lambda operation: operation.session)
    service = Service(opened.project, opened.caller._replace(session=session))
    request = _describe(service, words)
    begun = _recording(service, lambda recorder: recorder.begin(request))
    with contextlib.ExitStack() as stack:
        try:
            status = stack.enter_context(run_to_end(words, {**os.environ, "BET_SESSION": session}))
        except OSError as error:
            missing = isinstance(error, FileNotFoundError)
            unstarted = request._replace(result=Result(127 if missing else 126))
            _recording(service, lambda recorder: recorder.end(unstarted, begun))
            hint = "Check its name. For pipes and redirections, use `bet run -- sh -c '...'`."
            refusal = BetError("not_found" if missing else "io", f"Cannot run {words[0]}: {error.strerror}.", hint)
            show_error(refusal, json_form=wants_json())
            sys.exit(unstarted.result.exit)
        try:
            ended = request._replace(result=Result(is_cut_short=True) if status < 0 else Result(status))
            _recording(service, lambda recorder: recorder.end(ended, begun))
            with contextlib.suppress(OSError):  # the terminal may be gone
                _summarise(service, session, begun.since, status)
        except BetError as error:
            hint = f"{error.hint} `bet restore . --at e{begun.since}` gives back the files as they were before it."
            hint = " ".join([hint, *where_to_run([hint])])
            show_error(BetError(error.code, f"The command's changes were not recorded. {error.message}", hint))
            status = status or 1
    service.close()
    exit_with(status)


run.allow_interspersed_args = False


def _describe(service: Service, words: Sequence[str]) -> CallEvent:
    from ...journal.record.roots import Spread
    from ...journal.shell.reach import reach

    text, root = shlex.join(words).encode("utf-8", "replace").decode(), service.project.tree.root
    folder = service.caller.folder or root
    spread, places = Spread(root, alone=True), reach(text, folder, tmpdir())
    spread.add_reach(places, ())
    process = service.caller.processes[0]
    return CallEvent(
        new_session(), "shell", "run", text, process=process, reach=places, beyond=spread.beyond, folder=folder
    )


def _summarise(service: Service, session: str, since: int, status: int) -> None:
    from ...journal.history.log import show

    query = Query(session=session, after=since)
    entries = service.run(lambda operation: [show(operation, stored) for stored in operation.journal.entries(query)])
    ids, files = [item.id for item in entries], {file.path for item in entries for file in item.files}
    if wants_json():
        code = 128 - status if status < 0 else status
        report({"session": session, "exit_status": code, "entries": ids, "files": sorted(files)})
    elif files and sys.stderr.isatty():
        by_git = [item.id for item in entries if "git" in item.flags]
        undo = f"`bet rollback --session {shlex.quote(session)}` undoes that." if by_git != ids else ""
        rest = f" What git changed ({listing(by_git)}) is undone only by id." if by_git else ""
        note("bet", f"{plural(len(files), 'file')} changed, in {listing(ids)}. {undo}".strip() + rest)


@command("""
    bet snapshot -m "before the upgrade"
    bet rollback --to e12         undo what agents and `bet run` did since
    bet restore . --at e12        get its files back, whoever changed them
    """)
@options.message
@options.author()
def snapshot(message: str | None) -> None:
    """Record the whole tree, and mark a point to roll back to.

    `bet status` says which files are left out.
    """
    from ...journal.record.snapshot import snapshot

    service = open_service()
    with scanning() as progress:
        result = service.run(lambda operation: snapshot(operation, message, progress), "write")
    name = result.event_id
    lines = [
        f"{name}: snapshot of {plural(result.files, 'file')}",
        f"`bet rollback --to {name}` undoes what hooks, `bet run` and bet's own edits record from here on.",
        f"`bet restore . --at {name}` gives these files back as they are now, whoever changes them.",
    ]
    report(result, [*lines, *where_to_run(lines)])


def _recording(service: Service, work: Callable[[Recorder], T]) -> T:
    from ...journal.record.recorder import Recorder

    with scanning() as progress:
        return service.run(lambda operation: work(Recorder(operation, progress=progress)), "write")


@contextlib.contextmanager
def run_to_end(words: Sequence[str], environment: Mapping[str, str]) -> Generator[int]:
    """Run a command to its end, and give its status. Until the block ends, its signals do not stop this process."""
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, _: object) -> None:
        if child is None:
            early.append(number)
        elif not (signal.Signals(number).name in _KEYS and _has_keyboard()):  # then the child has had it too
            child.send_signal(number)

    numbers: list[int] = [getattr(signal, name) for name in _PASSED if hasattr(signal, name)]
    before = {n: signal.signal(n, pass_on) for n in numbers if signal.getsignal(n) != signal.SIG_IGN}
    try:
        child = subprocess.Popen(command_line(words, environment), env=environment, close_fds=False)
        for number in early:
            child.send_signal(number)
        yield child.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _has_keyboard() -> bool:
    if sys.platform == "win32":
        return True
    with contextlib.suppress(OSError), open(os.ctermid(), "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def exit_with(status: int) -> NoReturn:
    """Exit as the command did. A shell stops a loop only if Ctrl-C really killed what it ran."""
    if status == -signal.SIGINT:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    sys.exit(128 - status if status < 0 else status)
