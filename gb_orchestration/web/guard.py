"""What every request passes before its route: the same-site check, the token and the body's limits."""

import hmac
import ipaddress
import re
from urllib.parse import parse_qs

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gb_orchestration.web.bodies import as_json, read_body
from gb_orchestration.web.errors import refusal

SIGN_IN = "/sign-in"
SIGN_IN_BYTES = 4096
RESPONSE_HEADERS = {
    "content-security-policy": "frame-ancestors 'none'",
    "x-frame-options": "DENY",
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


def is_loopback(host: str) -> bool:
    """Whether a name or an address can only mean this machine."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """ASGI middleware. With a token, every request must hold it; without, it must be addressed to loopback."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token or ""
        # Browsers send a host's cookies to all of its ports, so the cookie holds a digest and not the token.
        self._session = hmac.new(self._token.encode(), b"browser session", "sha256").hexdigest()
        self._cookie = f"gb_{self._session[:8]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(RESPONSE_HEADERS)
            await send(message)

        request = Request(scope, receive)
        responder = self._app
        try:
            self._check_site(request)
            if self._token and (request.method, scope["path"]) == ("POST", SIGN_IN):
                responder = await self._sign_in(request)
            else:
                self._check_token(request)
                receive = await as_json(request)
        except HTTPException as error:
            responder = refusal(request, error.status_code, error.detail)
            responder.headers.update(error.headers or {})
        except ClientDisconnect:
            return None
        return await responder(scope, receive, send_with_headers)

    def _check_site(self, request: Request) -> None:
        headers = request.headers
        host = headers.get("host", "")
        # A page whose own name was pointed at 127.0.0.1 is same-origin, but it can hold no token.
        if not self._token and not is_loopback(re.sub(r":\d+$", "", host)):
            raise HTTPException(403, "This server answers only to localhost. Use that name, or set GB_TOKEN.")
        own_origin = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
        own_page = headers.get("sec-fetch-site") in (None, "none", "same-origin")
        followed_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        if not (own_origin and (own_page or followed_link)):
            raise HTTPException(403, "Requests from another site's page are refused. Open this server's own pages.")

    def _check_token(self, request: Request) -> None:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        has_bearer = scheme.lower() == "bearer" and _same(bearer.strip(), self._token)
        if self._token and not (has_bearer or _same(request.cookies.get(self._cookie, ""), self._session)):
            raise _unauthorized("This server needs its GB_TOKEN. Sign in, or send `Authorization: Bearer TOKEN`.")

    async def _sign_in(self, request: Request) -> Response:
        form = parse_qs((await read_body(request, SIGN_IN_BYTES)).decode("latin-1"))
        if not _same(form.get("token", [""])[0].strip(), self._token):
            raise _unauthorized("That is not this server's token. Use the value of GB_TOKEN where `gb serve` runs.")
        response = RedirectResponse("/", 303)
        response.set_cookie(self._cookie, self._session, httponly=True, secure=request.url.scheme == "https")
        return response


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())


def _unauthorized(message: str) -> HTTPException:
    return HTTPException(401, message, {"www-authenticate": "Bearer"})
