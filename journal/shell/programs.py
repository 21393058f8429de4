"""Says what well-known programs write. A program or an option that is not listed may write anything.

Lists of programs and options are separated by spaces.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from itertools import takewhile

from .calls import UNKNOWN, Call
from .effects import Site, is_pattern, matches

# No argument makes one of these write a file or run another program.
_READERS = frozenset(
    """: [ b2sum basename cat cksum cmp column comm cut df diff dirname dirs du echo egrep exit expand expr false fgrep
    fmt fold free getconf grep groups head hexdump id join jq locale ls lsof md5 md5sum nl nproc od paste pgrep printenv
    printf ps readlink realpath rev seq set sha1sum sha224sum sha256sum sha384sum sha512sum shasum shift sleep stat
    strings tac tail test tr true tty type uname unexpand uptime wc whereis which whoami yes""".split()
)
# These only read, unless they are given one of these options.
_READERS_WITHOUT = {
    "base64": "-o --output",
    "date": "-s --set",
    "fd": "-x -X --exec --exec-batch",
    "file": "-C --compile",
    "rg": "--pre --hostname-bin",
    "shuf": "-o --output",
    "sort": "-o --output --compress-program",
    "tree": "-o -R",
}
# Programs that write each operand: their options without a value, and with one.
_WRITERS = {
    "chgrp": ("-R -c -f -h -v --recursive", ""),
    "chmod": ("-R -c -f -v --recursive -r -w -x", ""),
    "chown": ("-R -c -f -h -v --recursive", ""),
    "mkdir": ("-p -v --parents --verbose", "-m --mode"),
    "mkfifo": ("", "-m --mode"),
    "rm": ("-R -I -d -f -i -r -v --dir --force --recursive --verbose", ""),
    "rmdir": ("-v --ignore-fail-on-non-empty --verbose", ""),
    "shred": ("-f -v -x -z", "-n -s --iterations --size"),
    "sponge": ("-a", ""),
    "tee": ("-a -i -p --append", ""),
    "touch": ("-a -c -f -h -m --no-create", "-d -r -t --date --reference"),
    "truncate": ("-c -o --no-create", "-r -s --reference --size"),
    "unlink": ("", ""),
}
_ANY_COPY = "-T -f -i -n -v --force --no-clobber --no-target-directory --verbose"
_COPIERS = {
    "cp": (f"{_ANY_COPY} -H -L -P -R -a -d -p -r -u --archive --preserve --recursive --update", ""),
    "install": ("-C -D -T -c -d -p -v", "-g -m -o --group --mode --owner"),
    "ln": (f"{_ANY_COPY} -r -s --no-dereference --relative --symbolic", ""),
    "mv": (f"{_ANY_COPY} -u --update", ""),
}
_RSYNC_VALUED = "-e -f --exclude --exclude-from --filter --include --rsh"
_SORT_VALUED = "-S -T -k -t"


def note(call: Call, site: Site) -> None:
    """Note what a program writes, given that its name is the system's program of that name."""
    name = call.name
    if name in _READERS:
        return
    if name == "bet":
        return _bet(call, site)
    if any(UNKNOWN in word for word in call.words):  # it may be any option
        site.unknown()
    if name in _READERS_WITHOUT:
        _reader(call, site)
    elif name in _WRITERS:
        _writer(call, site)
    elif name in _COPIERS:
        copy(call, site)
    elif name in ("uniq", "xxd"):
        _filter(call, site)
    elif name == "dd":
        site.write(*(word[3:] for word in call.words if word.startswith("of=")), destroys=True)
    elif name == "rsync":
        _rsync(call, site)
    elif name == "git":
        from . import git

        if moved := git.note(call, site):
            copy(*moved)
    elif name in ("sed", "gsed", "awk", "gawk", "mawk"):
        from . import editors

        (editors.sed if name.endswith("sed") else editors.awk)(call, site)
    else:
        other(call, site)


def other(call: Call, site: Site) -> None:
    """Note a program that may write anything, and the files that it names if it is a formatter."""
    from . import editors

    site.unknown()
    site.write(*site.existing(editors.rewritten(call)))


def _bet(call: Call, site: Site) -> None:
    """bet records its own changes, but not those of a command that it runs."""
    verb = next(iter(call.operands("--root --session -o --output")), "")
    if UNKNOWN in verb or verb in ("run", "bisect"):
        site.unknown()


def _reader(call: Call, site: Site) -> None:
    name = call.name
    outputs = call.values("-o --output", _SORT_VALUED) if name == "sort" else []
    site.write(*outputs, destroys=True)
    risky = [option for option in _READERS_WITHOUT[name].split() if not (outputs and option in ("-o", "--output"))]
    given = Call(tuple(word for word in call.words if word != "--")).options()
    if any(option.startswith(start) for start in given for option in risky):  # a long option can be abbreviated
        site.unknown()


def _filter(call: Call, site: Site) -> None:
    """Note a program whose second operand is its output."""
    flags, valued = ("-c -d -i -u", "-f -s -w") if call.name == "uniq" else ("-b -i -p -r -u", "-c -g -l -s")
    operands = call.operands(valued)
    if not call.only(flags, valued) or any(map(is_pattern, operands)):
        site.unknown()
    else:
        site.write(*(path for path in operands[1:] if path != "-"), destroys=True)


def _writer(call: Call, site: Site) -> None:
    name, (flags, valued) = call.name, _WRITERS[call.name]
    paths = call.operands(valued)
    if name in ("chgrp", "chmod", "chown") and not call.has("-r -w -x --reference"):
        paths = paths[1:]
    if not call.only(flags, valued):
        site.unknown()
        paths = site.existing(paths)
    if name == "mkdir":
        site.make_folders(*paths)
    elif name in ("rm", "rmdir", "unlink"):
        site.remove(*paths)
    else:
        overwrites = name in ("tee", "sponge") and not call.has("-a --append")
        site.write(*paths, destroys=overwrites or name in ("shred", "truncate"))


def copy(call: Call, site: Site) -> None:
    """Note what `cp`, `install`, `ln` or `mv` writes."""
    name, (flags, valued) = call.name, _COPIERS[call.name]
    valued += " -t --target-directory"
    sources, folders = call.operands(valued), call.values("-t --target-directory", valued)
    if not call.only(flags, valued):
        site.unknown()
    if name == "install" and call.has("-d", valued):
        return site.make_folders(*sources)
    if not sources:
        return None
    if not folders and len(sources) == 1 and name != "ln":  # a pattern may stand for both operands
        return site.unknown()
    target = folders[-1] if folders else sources.pop() if sources[1:] else "."
    if name == "install" and call.has("-D", valued):
        site.make_folders(target if folders else os.path.dirname(target))
    if name == "mv":
        site.remove(*sources)
    if is_pattern(target) and not site.is_folder(target):  # all but its last match are sources too
        site.unknown()
    replaces = call.has("-T --no-target-directory", valued)
    if name == "ln" and call.has("-n --no-dereference", valued):
        replaces = replaces or os.path.islink(site.absolute(target).replace(UNKNOWN, ""))
    goes_inside = site.is_folder(target) and not replaces
    for source in sources:
        # BSD's cp takes `folder/` for the folder's content.
        is_content = name == "cp" and source.endswith("/") and sys.platform != "linux"
        child = "" if is_content else os.path.basename(source.rstrip("/"))
        place = os.path.join(target, "" if child == os.pardir else child) if goes_inside else target
        links = name == "ln" or not site.is_plain_file(source)
        site.write(place, destroys=True, follows=name == "cp", links=links)


def _rsync(call: Call, site: Site) -> None:
    site.unknown()
    operands = call.operands(_RSYNC_VALUED)
    if operands[1:] and not call.has("-n --dry-run", _RSYNC_VALUED):
        *sources, target = operands
        if ":" not in target:
            names = [os.path.basename(source) for source in sources] if site.is_folder(target) else [""]
            site.write(*site.existing([target]) and (os.path.join(target, name) for name in names), destroys=True)
        if call.has("--remove-source-files", _RSYNC_VALUED):
            site.remove(*site.existing(sources))


def find(call: Call, site: Site) -> Iterator[Call]:
    """Note what `find` deletes, and yield the commands that it runs, with patterns in place of `{}`."""
    words = iter(call.words[1:])
    starts = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), call.words[1:]))
    if any(UNKNOWN in word for word in call.words):
        site.unknown()
    # Paths that follow an option, and links that are followed, lead to files that cannot be told.
    is_lost = call.words[1:2] in (("-H",), ("-L",), ("-P",), ("-E",), ("-f",), ("-x",), ("-s",), ("-d",), ("--",))
    is_lost = is_lost or any(word.startswith(("-follow", "-files0-from", "-O", "-D")) for word in call.words)
    is_narrowed = {"!", ",", "-not", "-o", "-or"}.isdisjoint(call.words)
    name = None
    for word in words:
        if word == "-name" and is_narrowed:
            name = next(words, None)
            if name and name.startswith("-"):  # `-name` may itself have been a value
                site.unknown()
        elif word in ("-execdir", "-ok", "-okdir", "-fls") or word.startswith("-fprint"):
            site.unknown()
        elif word in ("-delete", "-exec"):
            found = [UNKNOWN] if is_lost else [path for start in starts or ["."] for path in _found(start, name)]
            if word == "-delete":
                site.remove(*found)
                continue
            inner: list[str] = []
            for part in words:
                if part == ";" or (part == "+" and inner[-1:] == ["{}"]):
                    break
                inner.append(part)
            for path in found if inner else ():
                yield Call(tuple(path if part == "{}" else part.replace("{}", UNKNOWN) for part in inner))


def selected(call: Call) -> list[str]:
    """Return patterns for the files whose names `find` prints."""
    words = call.words[1:]
    starts = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), words))
    is_narrowed = "-name" in words[:-1] and {"!", ",", "-not", "-o", "-or"}.isdisjoint(words)
    name = words[words.index("-name") + 1] if is_narrowed else None
    return [path for start in starts or ["."] for path in _found(start, name)]


def _found(start: str, name: str | None) -> list[str]:
    """Return patterns for all that `find` may select below a starting point, and for that point itself."""
    if name is None or "\\" in name or "/" in name or UNKNOWN in name:
        name = "*"
    includes_start = matches(name, os.path.basename(start.rstrip("/"))) or is_pattern(start)
    return [*[start] * includes_start, os.path.join(start, "**", name)]
