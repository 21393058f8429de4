"""The frozen store of format 1, laid out on disk.

`format-1.json` holds a store's objects and refs, its working tree, and what it must read as. Never regenerate it:
a later format gets a fixture of its own. Texts in it are bytes as Latin-1, and git's trees are in hex.
"""

import hashlib
import json
import os
import stat
import zlib
from pathlib import Path

from betools.journal.results import as_json

FIXTURE = json.loads((Path(__file__).parents[1] / "format-1.json").read_text())


def lay_out(root, store):
    """Write the working tree and the store, and settings in the test's home under which no entry expires."""
    files = {store / name: text.encode() for name, text in FIXTURE["store"].items()}
    for kind, text in FIXTURE["objects"]:
        data = bytes.fromhex(text) if kind == "tree" else text.encode("latin-1")
        whole = b"%b %d\0%b" % (kind.encode(), len(data), data)
        name = hashlib.sha1(whole).hexdigest()
        files[store / "objects" / name[:2] / name[2:]] = zlib.compress(whole)
    files[Path.home() / ".config/bet/config.toml"] = b'keep = "500y"'
    (store / "objects/pack").mkdir(parents=True)
    store.chmod(0o700)
    for path, data in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    for name, (mode, text) in FIXTURE["tree"].items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if stat.S_ISLNK(int(mode, 8)):
            os.symlink(text, root / name)
        else:
            (root / name).write_bytes(text.encode("latin-1"))
            (root / name).chmod(stat.S_IMODE(int(mode, 8)))


def check_log(ws):
    entries, frozen = as_json(ws.log(all=True).entries), FIXTURE["log"]
    assert [{key: entry[key] for key in was} for entry, was in zip(entries, frozen, strict=True)] == frozen


def marker(store):
    return json.loads((store / "bet.json").read_text())
