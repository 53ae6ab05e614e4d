"""Decides who may use the page, and tells browsers to keep other sites away from it."""

import hmac
from urllib.parse import urlsplit

from flask import Flask, Response, abort, request

from ..core.sockets import is_loopback


def guard(app: Flask, token: str | None, tile_origin: str = "") -> None:
    """Refuses other sites' requests and, if there is a token, any request without it.

    Without a token the server is on loopback, and refuses any other host name. That prevents DNS
    rebinding, in which a site points its own name at this computer.
    """
    policy = (
        f"default-src 'self'; img-src 'self' data: blob: {tile_origin}; object-src 'none'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )

    def cookie() -> str:
        return f"maritime-detr-{request.environ['SERVER_PORT']}"  # browsers share them among ports

    def is_token(text: str | None) -> bool:
        return hmac.compare_digest((text or "").encode(), (token or "").encode())

    @app.before_request
    def refuse() -> None:
        # A link from elsewhere may open the page itself, which the other site cannot read.
        opens = request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document"
        site = request.headers.get("Sec-Fetch-Site", "none")
        origin = request.headers.get("Origin", own := f"http://{request.host}")
        if origin != own or not (opens or site in ("none", "same-origin")):
            abort(403, "Requests from other sites are refused.")
        if not token:
            if not is_loopback(urlsplit(own).hostname or ""):
                abort(403, "Open the address that the command printed.")
        elif not (is_token(request.args.get("token")) or is_token(request.cookies.get(cookie()))):
            abort(403, "Open the whole address that the command printed, with its token.")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(
            {
                "Content-Security-Policy": policy,
                "Cross-Origin-Resource-Policy": "same-origin",
                "Referrer-Policy": "strict-origin",
                "X-Content-Type-Options": "nosniff",
                "Cache-Control": "no-store",
            }
        )
        if token and is_token(request.args.get("token")):
            response.set_cookie(cookie(), token, httponly=True, samesite="Lax")
        return response
