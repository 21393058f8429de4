"""What the tests of comments share: the calls of the page, made in this process."""

import pytest

from betools.server.web.api import Api
from support import connect


class Page:
    """Makes the calls that the page makes."""

    def __init__(self, service, session="agent"):
        self.api, self.session, self.turn = Api(service), session, None

    def __call__(self, route, **given):
        return self.api.calls[route]({"session": self.session, "turn": self.turn} | given)

    def load(self, turn=None):
        self.turn = turn
        self.review = self("review")
        return self.review

    def comment(self, path, line, side="new", text="Why?", id="c"):
        file = next(file for file in self.review["files"] if file["path"] == path)
        runs = self("file", path=path, fingerprint=file["fingerprint"])[side][line - 1]
        self.made = {"id": id, "path": path, "side": side, "line": line, "quote": "".join(run[1] for run in runs)}
        self("comment", **self.made, text=text, shown=self.review["shown"])

    def where(self, turn=None):
        """The first comment's place in the diff, or None, and its place in the prompt."""
        comment = self.load(turn)["comments"][0]
        shown = (comment["path"], "replaced" if comment["replaced"] else comment["side"], comment["line"])
        return None if comment["lost"] else shown, self.review["prompt"].split("\n")[2]


@pytest.fixture(name="page")
def page_fixture(project):
    with connect(project.root) as service:
        yield Page(service)
