"""How a hook reaches the resident process. Every hook loads this module, so it uses only what is built into Python.

Each workspace's resident process listens on a socket in a folder that only its user can enter. A hook sends a line
that describes its bet and its surroundings, and then its request. The reply is `DONE` and what to print. On anything
else the hook does the work itself, which is safe even if the resident process did some or all of it.
"""

import _socket
import marshal
import os
import stat
import sys
import time
import zlib

DONE, END = b"+", b"\0"
ALL_SECONDS = 25.0
"""A hook's whole time limit, which is under the shortest that any client allows."""
BEAT_SECONDS = 0.5
"""How often a resident process that is getting on with its work touches its socket's file, to show that."""
_SILENT_BEATS = 3
_SURROUNDINGS = ("HOME", "XDG_CONFIG_HOME", "TZ", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
"""The variables that libraries read only once. A resident process takes on all the others for each request."""


class Request:
    """One run of the hook: its options, the event that it was sent, its process and when it began."""

    def __init__(self, root: str | None, typed: bool, event: bytes, pid: int, started: float) -> None:
        self.root, self.typed, self.event, self.pid, self.started = root, typed, event, pid, started


class Hung(Exception):
    """The process at the address that this holds has stopped showing signs of life."""


def is_possible() -> bool:
    return hasattr(_socket, "AF_UNIX") and os.environ.get("BET_RESIDENT") != "0"


def folder() -> str:
    """Return the folder of the sockets. No variable moves it, since clients differ in which they pass on."""
    return f"/tmp/bet-{os.getuid()}"


def is_private(place: str) -> bool:
    found = os.lstat(place)
    return stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077


def address(root: str) -> str:
    """Return the path of a workspace's socket, which has to be short."""
    name = os.fsencode(root)
    return f"{folder()}/{zlib.crc32(name):08x}{zlib.adler32(name):08x}"


def namespace(kind: str) -> str:
    try:
        return os.readlink(f"/proc/self/ns/{kind}")
    except OSError:
        return ""


def stamp() -> str:
    """Describe this installation of bet, and all that makes a process see other files than another does."""
    code = os.stat(__file__)
    bet = sys.version, __file__, code.st_ino, code.st_mtime_ns, sys.getfilesystemencoding()
    rights = os.geteuid(), os.getegid(), sorted(os.getgroups()), namespace("mnt"), namespace("pid")
    return ascii((bet, rights, *map(os.environ.get, _SURROUNDINGS)))


def ask(request: Request) -> str | None:
    """Have the resident process handle a request, and return what to print. Return None if it did not."""
    if not is_possible():
        return None
    try:
        if not (is_private(folder()) and (place := _find(request))):
            return None
        message = marshal.dumps((vars(request), dict(os.environ), os.getcwd()))
        reply = _exchange(place, b"%b\n%b" % (stamp().encode(), message), request.started + ALL_SECONDS)
    except (OSError, ValueError, RecursionError):
        return None
    return reply[1:-1].decode() if reply.startswith(DONE) and reply.endswith(END) else None


def is_hung(place: str) -> bool:
    try:
        _exchange(place, b"\n", time.time() + ALL_SECONDS)
    except (OSError, Hung) as error:
        return isinstance(error, Hung)
    return False


def _find(request: Request) -> str | None:
    """Find the nearest socket above the agent's folder. Its process declines if the event is not its workspace's."""
    place = os.path.realpath(
        os.path.expanduser(request.root or os.environ.get("CLAUDE_PROJECT_DIR") or _folder(request))
    )
    while not os.path.exists(address(place)):
        if place == (place := os.path.dirname(place)):
            return None
    return address(place)


def _folder(request: Request) -> str:
    import json

    match json.loads(request.event, strict=False):
        case {"cwd": str(place)} | {"workspace_roots": [str(place), *_]} if place:  # pyright: ignore[reportUnknownVariableType]
            return place
        case _:
            return "."


def _exchange(place: str, message: bytes, deadline: float) -> bytes:
    """Send a message and return the reply, as long as the process shows signs of life."""
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    try:
        connection.settimeout(BEAT_SECONDS)
        connection.connect(place)
        unsent, reply, beat, silent = memoryview(message), b"", os.stat(place).st_mtime_ns, 0
        while silent < _SILENT_BEATS and time.time() < deadline:
            try:
                if unsent:
                    if not (unsent := unsent[connection.send(unsent) :]):
                        connection.shutdown(_socket.SHUT_WR)
                elif not (more := connection.recv(1 << 16)) or (reply := reply + more).endswith(END):
                    return reply
            except TimeoutError:
                silent = silent + 1 if beat == (beat := os.stat(place).st_mtime_ns) else 0
    finally:
        connection.close()
    raise Hung(place)
