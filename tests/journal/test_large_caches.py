"""The caches of which only the changes are written."""

import random
from pathlib import Path

from betools.journal.log import large_caches
from betools.journal.log.tables import SCAN_CACHE
from betools.journal.worktree.scan import Folder
from support import connect


def save(service, cache):
    service.run(lambda operation: operation.journal.save(SCAN_CACHE, cache), "write")


def load(service):
    return service.run(lambda operation: operation.journal.load(SCAN_CACHE), "write")


def changed(cache, chance):
    listing = {path: folder for path, folder in cache.listing.items() if chance.random() > 0.1}
    for number in chance.sample(range(20), 3):
        listing[f"{number}/"] = Folder(chance.randrange(9), 0, {"a\n\udce9": chance.randrange(9)}, [], {})
    return cache._replace(entry=cache.entry + 1, listing=listing)


def test_processes_that_take_turns_read_what_the_last_one_wrote(project, monkeypatch):
    monkeypatch.setattr(large_caches, "_SMALL", 1000)
    chance, sizes = random.Random(1), []
    with connect(project.root) as one, connect(project.root) as other:
        cache = load(one)
        for _ in range(100):
            service = chance.choice([one, other])
            assert load(service) == cache
            save(service, cache := changed(load(service), chance))
            sizes.append(Path(one.project.journal.path, SCAN_CACHE.name).stat().st_size)
    assert sizes != sorted(sizes)
    assert max(sizes) < 3000


def test_a_torn_change_is_left_out_and_the_next_save_mends_the_file(project):
    chance = random.Random(1)
    with connect(project.root) as service:
        save(service, first := changed(load(service), chance))
        save(service, changed(first, chance))
        file = Path(service.project.journal.path, SCAN_CACHE.name)
        file.write_bytes(file.read_bytes()[:-5])
        assert load(service) == first
        save(service, last := changed(first, chance))
    with connect(project.root) as service:
        assert load(service) == last
