"""The local server behind `bet review --web`. It answers only its own page, on this machine, with the token."""

from __future__ import annotations

import contextlib
import hmac
import json
import os
import re
import secrets
import socket
import threading
from typing import cast

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from ...journal.errors import BetError, InvalidError, invalid, not_found
from ...journal.results import as_json
from ...journal.service import Service
from ..logs import unexpected
from . import page
from .api import Api
from .lines import Json

# Any port will do, since a tunnel may change it. It is the name that a rebinding attack cannot fake.
_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?")
_LARGEST_BODY = 1 << 20
_STATUS = {"invalid": 400, "not_found": 404, "stale": 409, "conflict": 409, "too_large": 413, "io": 500, "busy": 503}


class Site:
    """The page's server. It listens as soon as it is made, so `url` can be given out before `serve` is called."""

    def __init__(self, service: Service, session: str, port: int, turn: str | None = None, new: bool = False) -> None:
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno else error
            raise BetError(
                "io", f"Cannot listen on port {port}: {reason}.", "Choose another --port, or leave it out."
            ) from error
        self._api, view = Api(service), {"session": session, "turn": turn, "new": new}
        threading.Thread(target=self._api.warm, args=(view,), daemon=True).start()
        self._token = secrets.token_urlsafe(24)
        self._page = page.document(view, live=True)
        self._headers = {
            "Content-Security-Policy": page.policy(live=True) + "; frame-ancestors 'none'",
            "Cache-Control": "no-store",
            "Cross-Origin-Opener-Policy": "same-origin",
            "Cross-Origin-Resource-Policy": "same-origin",
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
        }
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/?token={self._token}"

    def serve(self) -> None:
        """Serve until interrupted. An undo that is under way finishes first."""
        app = Starlette(routes=[Route("/", self._index), Route("/api/{call}", self._call, methods=["POST"])])
        config = uvicorn.Config(app, log_level="error", lifespan="off", ws="none", proxy_headers=False)
        with self._socket, contextlib.suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([self._socket])

    def _refusal(self, request: Request, token: str) -> BetError | None:
        host = request.headers.get("host", "")
        if not _HOST.fullmatch(host) or request.headers.get("origin", f"http://{host}") != f"http://{host}":
            reason = "This review answers only its own page, on this machine."
        elif not hmac.compare_digest(token.encode(errors="replace"), self._token.encode()):
            reason = "The address lacks this review's token. Each run has a new one."
        else:
            return None
        return BetError("rejected", reason, "Open the address that `bet review --web` printed.")

    async def _index(self, request: Request) -> Response:
        if refusal := self._refusal(request, request.query_params.get("token", "")):
            return Response(f"{refusal}\n", 403, self._headers, "text/plain")
        return Response(self._page, 200, self._headers, "text/html")

    async def _call(self, request: Request) -> Response:
        if refusal := self._refusal(request, request.headers.get("authorization", "").removeprefix("Bearer ")):
            return self._json(as_json(refusal), 403)
        try:
            call = self._api.calls.get(request.path_params["call"])
            if call is None:
                raise not_found("There is no such call.", "Reload the page.")
            return self._json({"status": "ok"} | await run_in_threadpool(call, await _body(request)), 200)
        except BetError as error:
            return self._json(as_json(error), _STATUS.get(error.code, 400))
        except Exception as error:
            return self._json(as_json(unexpected(error)), 500)

    def _json(self, value: Json, status: int) -> Response:
        return Response(json.dumps(value, separators=(",", ":")), status, self._headers, "application/json")


async def _body(request: Request) -> Json:
    body = b""
    with contextlib.suppress(ValueError, RecursionError, ClientDisconnect):
        async for chunk in request.stream():
            if len(body := body + chunk) > _LARGEST_BODY:
                raise InvalidError("too_large", "The request is over 1 MiB.", "Send less at once.")
        if isinstance(given := json.loads(body), dict):
            return cast(Json, given)
    raise invalid("The request is not a JSON object.", "Reload the page.")
