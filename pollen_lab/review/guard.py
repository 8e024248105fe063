"""Keeps other web sites away from the review. The server has no login, as it listens on loopback alone."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES = 2_000_000
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?")  # any port, so that an SSH tunnel works
_RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _RESPONSE_HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        reason = _refusal(scope.get("method"), Headers(scope=scope)) if scope["type"] != "lifespan" else None
        app = JSONResponse({"error": reason}, 403) if reason else self._app
        await app(scope, receive, send_with_headers)


def _refusal(method: str | None, headers: Headers) -> str | None:
    host = headers.get("host", "")
    if not _LOOPBACK.fullmatch(host):  # a foreign name that resolves to this machine
        return "Open the review at 127.0.0.1 or localhost."
    own = f"http://{host}"
    if headers.get("origin", own) != own or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
        return "The review answers only its own page. Paste its address into the address bar."
    if method == "POST":
        length = headers.get("content-length", "")
        if not headers.get("content-type", "").startswith("application/json"):
            return "Edits must be JSON."
        if not length.isdecimal() or int(length) > MOST_BYTES:
            return f"An edit must state its length, of at most {MOST_BYTES:,} bytes."
    return None
