"""Makes the changes that the checks for shortcuts read."""

from betools.journal.model import File
from betools.journal.review.shortcuts import find
from betools.journal.review.shortcuts.model import ChangedFile
from betools.journal.text.document import Document
from betools.journal.text.merge import differences


def changed(path, old, new, old_path=None):
    """Compare two texts. None is no file."""
    before, after = (Document.of(File((text or "").encode(), 0o100644)) for text in (old, new))
    return ChangedFile(path, old_path or path, old, new, tuple(differences(before, after)))


def edited(path, text, *replacements):
    """Change a text by pairs of old and new passages, each of which must occur."""
    new = text
    for old, replacement in zip(replacements[::2], replacements[1::2], strict=True):
        assert old in new, old
        new = new.replace(old, replacement, 1)
    return changed(path, text, new)


def flagged(*files):
    """List what the checks of tests always show, as (kind, line, message)."""
    found = [each for each in find(files) if each.kind.startswith("test_") and not each.only_after_failure]
    return [(each.kind, each.line, each.message) for each in found]
