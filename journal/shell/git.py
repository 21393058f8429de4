"""Says what a git command writes. Lists of subcommands and options are separated by spaces."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from .calls import UNKNOWN, Call
from .effects import Site, is_pattern, upwards
from .parser import invocations

_BRINGING = "checkout cherry-pick merge pull rebase reset restore revert stash switch"
_OWN_VALUED = "-C -c --git-dir --work-tree"
_OWN_FLAGS = "-P -v --no-optional-locks --no-pager --version"
_HARMLESS_SETTINGS = ("advice.", "color.", "core.pager=cat", "core.quotepath=", "user.")
_READERS = """annotate blame cat-file check-attr check-ignore cherry count-objects describe diff diff-files diff-index
    diff-tree for-each-ref grep log ls-files ls-tree merge-base name-rev range-diff rev-list rev-parse shortlog show
    show-branch show-ref status var version whatchanged""".split()
# These write only the repository, and run no hook that is in common use.
_BOOKKEEPERS = "add branch config fetch notes reflog remote stage symbolic-ref tag update-index update-ref".split()
# With these first operands, a subcommand only reads. "" stands for none.
_READING_VERBS = {
    "config": ("get", "list"),
    "notes": ("", "list", "show"),
    "reflog": ("", "show"),
    "remote": ("", "get-url", "show"),
    "stash": ("list", "show"),
    "worktree": ("list",),
}
_LISTING_FLAGS = "-a -l -n -r -v --all --color --format --list --no-color --remotes --show-current --sort --verbose"
_LISTING_VALUED = "--contains --merged --no-contains --no-merged --points-at"
_WITH_PATHS = {
    "checkout": ("-f -q --force --ours --quiet --theirs", ""),
    "clean": ("-X -d -f -n -q -x --dry-run --force --quiet", "-e --exclude"),
    "restore": ("-S -W -q --ours --quiet --staged --theirs --worktree", "-s --source"),
    "rm": ("-f -n -q -r --cached --dry-run --force --ignore-unmatch --quiet", ""),
}
_MOST_WORKTREES = 200
_WIDE = "am cherry-pick commit gc merge pull push rebase revert stash switch".split()


def note(call: Call, site: Site) -> tuple[Call, Site] | None:
    """Note what git writes. For `git mv`, return the move and where it happens, since it works as `mv` does."""
    own, inner = call.split(_OWN_VALUED)
    for folder in own.values("-C", _OWN_VALUED):
        site = site.inside(folder)
    settings = own.values("-c", _OWN_VALUED)
    if not own.only(_OWN_FLAGS, "-C -c") or not all(item.lower().startswith(_HARMLESS_SETTINGS) for item in settings):
        site.unknown()
    if inner is None:
        return None
    verb = inner.words[0]
    # These options name a file for the output, or a program to run. A long option can be abbreviated.
    for word in inner.words:
        is_risky = word.startswith(("--ext-d", "--op", "--upl")) or word.partition("=")[0] == "--output"
        if is_risky or (verb == "grep" and word.startswith("-") and not word.startswith("--") and "O" in word):
            site.unknown()
    if _only_reads(inner):
        return None
    top = checkout_top(site)
    if verb in (*_BOOKKEEPERS, *_WITH_PATHS, *_WIDE, "mv", "reset"):
        site.write(os.path.join(top, ".git"), follows=False)
    if verb == "mv":
        return inner, site
    if verb in _WITH_PATHS:
        _with_paths(inner, site, top)
    elif verb == "reset":
        if not inner.only("-N -q --mixed --quiet --soft"):
            site.unknown()
    elif verb not in _BOOKKEEPERS or (verb == "config" and not inner.only("--add --local --replace-all --unset")):
        site.unknown()
    if verb == "worktree" and inner.words[1:2] in (("remove",), ("move",)):
        site.remove(*(path for name in inner.operands()[1:2] for path in _worktrees(name, site, top)))
    if verb == "config" and inner.has("--global"):
        site.mention(*(os.path.realpath(os.path.expanduser(name)) for name in ("~/.gitconfig", "~/.config/git/config")))
    if verb == "stash" and inner.has("-a -u --all --include-untracked", "-m --message"):
        site.remove(*(_pathspec(path) for path in _after_dashes(inner)) if "--" in inner.words else [top])
    return None


def deleted_by_push(command: str) -> Iterator[tuple[str, str]]:
    """Yield each remote and ref that a `git push` in a command line deletes."""
    valued = "-o --push-option --receive-pack --repo"
    for words in invocations(command, "git"):
        inner = Call(tuple(word.value for word in words)).split(_OWN_VALUED)[1]
        if inner and inner.words[0] == "push" and not inner.has("-n --dry-run", valued):
            remote, *refs = inner.operands(valued) or [""]
            deletes = inner.has("-d --delete", valued)
            yield from ((remote, ref.lstrip("+:")) for ref in refs if ref.strip("+:") and (deletes or ref[0] == ":"))


def brings_in_content(command: str) -> bool:
    """Say whether a command line has git write into files what a commit or a stash holds."""
    calls = (Call(tuple(word.value for word in words)).split(_OWN_VALUED)[1] for words in invocations(command, "git"))
    return any(call and call.words[0] in _BRINGING.split() for call in calls)


def _only_reads(call: Call) -> bool:
    verb, operands = call.words[0], call.operands(_LISTING_VALUED)
    if verb in ("branch", "tag"):
        return call.only(_LISTING_FLAGS, _LISTING_VALUED) and (not operands or call.has("-l --list"))
    if verb == "config":
        is_lookup = len(operands) == 1 and "." in operands[0] and call.only("--global --local --system")
        if is_lookup or call.has("-l --get --get-all --get-regexp --list"):
            return True
    if verb in ("clean", "rm") and call.only(*_WITH_PATHS[verb]) and call.has("-n --dry-run", "-e --exclude"):
        return True
    # After an option, the first operand may be that option's value, as in `git stash -m list`.
    first = call.words[1] if operands else ""
    return verb in _READERS or first in _READING_VERBS.get(verb, ())


def checkout_top(site: Site) -> str:
    """Return the top of the checkout, or the folder itself if it is in none."""
    if UNKNOWN in site.folder:
        return UNKNOWN
    folder = os.path.normpath(site.folder)
    return next((above for above in upwards(folder) if os.path.lexists(os.path.join(above, ".git"))), folder)


def _worktrees(name: str, site: Site, top: str) -> list[str]:
    """Return the folder of a worktree, which git also knows by the last names of its path."""
    found: list[str] = []
    with contextlib.suppress(OSError, ValueError):
        records = os.path.join(top, ".git", "worktrees")
        for record in os.listdir(records)[:_MOST_WORKTREES]:
            with open(os.path.join(records, record, "gitdir"), "rb") as file:
                link = os.path.join(records, record, os.fsdecode(file.read(4096)).strip())
            found += [os.path.dirname(link)] * os.path.dirname(link).endswith(f"/{name}")
    return found if len(found) == 1 else [name] if UNKNOWN in name else site.existing([name])


def _with_paths(call: Call, site: Site, top: str) -> None:
    verb = call.words[0]
    flags, valued = _WITH_PATHS[verb]
    paths = call.operands(valued)
    if not call.only(flags, valued):
        site.unknown()
        paths = site.existing(paths)
    if verb == "checkout":
        if not (named := _after_dashes(call)):  # an operand may be a branch, even if a file has its name
            site.unknown()
        paths = named or ([] if call.has("-b -B --orphan") else site.existing(paths))
    if call.has("--cached", valued) or (call.has("-S --staged", valued) and not call.has("-W --worktree", valued)):
        return
    if verb in ("checkout", "restore") and _may_have_hook(top, "post-checkout"):
        site.unknown()
    site.remove(*map(_pathspec, paths or ([os.curdir] if verb == "clean" else [])))


def _after_dashes(call: Call) -> list[str]:
    return list(call.words[call.words.index("--") + 1 :]) if "--" in call.words else []


def _pathspec(text: str) -> str:
    """Return a path or pattern that covers all that a pathspec selects. In a pathspec, `*` also matches a slash."""
    if text.startswith(":") or "\\" in text:
        return UNKNOWN
    names = text.split("/")
    first = next((at for at, name in enumerate(names) if is_pattern(name)), None)
    if first is None:
        return text
    last = names[-1]
    is_suffix = first == len(names) - 1 and last.startswith("*") and not is_pattern(last[1:])
    return os.path.join(os.curdir, *names[:first], *(["**", last] if is_suffix else []))


def _may_have_hook(top: str, name: str) -> bool:
    """Return whether a repository has a hook, or keeps its hooks somewhere else."""
    try:
        with open(os.path.join(top, ".git", "config"), "rb") as file:
            return b"hookspath" in file.read().lower() or os.path.exists(os.path.join(top, ".git", "hooks", name))
    except FileNotFoundError:
        return False
    except (OSError, ValueError):
        return True
