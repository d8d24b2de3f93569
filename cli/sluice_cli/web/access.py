"""Decides who may use the console, which acts with its operator's AWS credentials.

- Other users of this machine can reach the port, so each request needs the link's cookie.
- A website can point its own name at 127.0.0.1, so the Host header must name loopback.
- A website can make the browser send a request, so the Origin header must be the console's own.
  A cookie's SameSite is not enough, as every port of 127.0.0.1 counts as the same site.
"""

import secrets

from attrs import Factory, define
from flask import Request, Response, redirect
from werkzeug import Response as AnyResponse

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # With no-referrer, the console's forms would send no Origin.
    "X-Content-Type-Options": "nosniff",
}
READING_METHODS = ("GET", "HEAD")

_SIGNED_OUT = """<!doctype html>
<html lang="en"><meta name="color-scheme" content="light dark">
<meta name="viewport" content="width=device-width"><title>Sluice</title>
<h1>Open the link that <code>sluice ui</code> printed</h1>
<p>The link changes each time that the console starts.</p>
<p>If you have just followed it from another page, <a href="/">continue to the console</a>.</p>
"""


@define
class Access:
    is_read_only: bool
    port: int = 0
    _token: str = Factory(secrets.token_urlsafe)
    _cookie: str = Factory(secrets.token_urlsafe)

    @property
    def link(self) -> str:
        return f"http://127.0.0.1:{self.port}/?token={self._token}"

    def intercept(self, request: Request) -> AnyResponse | None:
        """Returns the answer to a request that must not reach a page."""
        host, is_reading = request.headers.get("Host"), request.method in READING_METHODS
        if host not in {_host(name, self.port) for name in ("127.0.0.1", "localhost")}:
            return _forbidden(f"The console answers only at 127.0.0.1:{self.port}.")
        is_foreign = request.headers.get("Origin", f"http://{host}") != f"http://{host}"
        is_own = request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
        is_visit = is_reading and request.headers.get("Sec-Fetch-Dest") == "document"
        if is_foreign or not (is_own or is_visit):
            return _forbidden("The console takes no requests from other sites.")

        name = f"sluice-{self.port}"  # A browser shares its cookies among a host's ports.
        if is_reading and _is_same(request.args.get("token", ""), self._token):
            response = redirect("/", 303)
            response.set_cookie(name, self._cookie, httponly=True, samesite="Strict")
            return response
        if not _is_same(request.cookies.get(name, ""), self._cookie):
            return Response(_SIGNED_OUT, 401)
        if self.is_read_only and not is_reading:
            return _forbidden("This console was started with --read-only, so it changes nothing.")
        return None


def _host(name: str, port: int) -> str:
    return f"{name}:{port}".removesuffix(":80")


def _is_same(given: str, expected: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), expected.encode())


def _forbidden(text: str) -> Response:
    return Response(text, 403, mimetype="text/plain")
