"""Defines the page's routes. None takes a path, so only the survey's own data can be fetched."""

from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

import cv2
from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from ..core.errors import InputError
from ..survey.outputs import VIEWS
from ..survey.outputs.record import frame_of
from ..survey.outputs.render import with_picture
from ..survey.outputs.shapes import coverage_geojson
from ..survey.outputs.templating import TEMPLATES, readable_time
from .desk import MOST_NOTE, Desk, Overtaken
from .guard import guard
from .watch import Watch

_MOST_REQUEST_BYTES = 2**21
_KEPT_FRAMES = 12
_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 92]


def tile_origin(tiles: str | None) -> str:
    """Returns the origin of a map tile address, or raises InputError if it is malformed."""
    if tiles is None:
        return ""
    parts = urlsplit(tiles)
    plain = parts.netloc and all(each.isalnum() or each in ".-:[]" for each in parts.netloc)
    if not (
        plain and parts.scheme in ("http", "https") and all(f"{{{n}}}" in tiles for n in "zxy")
    ):
        raise InputError(
            "--tiles is an address with {z}, {x} and {y}, as https://HOST/{z}/{x}/{y}.png"
        )
    return f"{parts.scheme}://{parts.netloc}"


def make_app(desk: Desk, watch: Watch | None, token: str | None, tiles: str | None) -> Flask:
    """Returns the web application for one survey."""
    app, archive = Flask(__package__), desk.archive
    app.config["MAX_CONTENT_LENGTH"] = _MOST_REQUEST_BYTES
    app.json.sort_keys = False  # type: ignore[attr-defined]
    guard(app, token, tile_origin(tiles))

    def refusal(text: str, status: int) -> Response:
        return Response(text, status, mimetype="text/plain")

    app.register_error_handler(HTTPException, lambda error: refusal(error.description, error.code))
    app.register_error_handler(Overtaken, lambda error: refusal(str(error), 409))
    app.register_error_handler(InputError, lambda error: refusal(str(error), 422))
    app.register_error_handler(
        OSError, lambda error: refusal(f"the disk says: {error.strerror}", 507)
    )

    @app.get("/")
    def page() -> str:
        name = archive.findings().about["name"]
        values = {"name": name, "live": bool(watch), "tiles": tiles}
        return TEMPLATES.get_template("review.html").render(values, most_note=MOST_NOTE)

    @app.get("/look.css")
    def look() -> Response:
        return Response(TEMPLATES.get_template("look.css").render(), mimetype="text/css")

    @app.get("/changes")
    def changes() -> dict[str, Any]:
        return desk.changes(request.args.get("since", "")) | {"live": watch and watch.state()}

    @app.post("/steps")
    def steps() -> dict[str, Any]:
        asked = request.get_json()
        return desk.take(asked if isinstance(asked, dict) else {})

    @app.get("/contacts/<int:number>")
    def contact(number: int) -> dict[str, Any]:
        row = desk.row(number)
        card = TEMPLATES.get_template("card.html").module.card  # type: ignore[attr-defined]
        looks = archive.index.update().sightings.get(number) or [row["look"]] * (
            row["look"] is not None
        )
        return {"card": card(with_picture(row, archive.picture)), "looks": looks}

    @app.get("/contacts/<int:number>.jpg")
    def contact_picture(number: int) -> Response:
        return Response(archive.picture(desk.row(number)) or abort(404), mimetype="image/jpeg")

    @app.get("/frames/<int:look>")
    def frame(look: int) -> dict[str, Any]:
        surveyed = frame_of(archive.line(look))
        moment, size_hw = surveyed.look.moment, surveyed.look.size_hw
        return {
            "boxes": list(zip(surveyed.ids, surveyed.look.found.xyxy.tolist(), strict=True)),
            "caption": f"{moment.source}, frame {moment.frame}"
            + (f", {readable_time(moment.iso)}" if moment.iso else ""),
            "size": size_hw[::-1],
            "frames": len(archive.index),
        }

    @lru_cache(_KEPT_FRAMES)
    def jpeg(look: int) -> bytes:
        return cv2.imencode(".jpg", archive.image(look), _JPEG)[1].tobytes()

    @app.get("/frames/<int:look>.jpg")
    def frame_picture(look: int) -> Response:
        return Response(jpeg(look), mimetype="image/jpeg")

    @app.get("/live.jpg")
    def live_picture() -> Response:
        return Response((watch and watch.picture()) or abort(404), mimetype="image/jpeg")

    @app.get("/coverage")
    def coverage() -> Response:
        text = coverage_geojson(archive.findings().record, {}, [])
        return Response(text, mimetype="application/geo+json")

    @app.post("/files/<name>")
    def file(name: str) -> Response:
        """Returns a hand-over file. The request lists the contacts' ids, or is null for all."""
        chosen = request.get_json()
        if name not in VIEWS:
            abort(404)
        if not (
            chosen is None or (isinstance(chosen, list) and all(type(n) is int for n in chosen))
        ):
            raise InputError("the chosen contacts are a list of ids")
        text = archive.renderer(None if chosen is None else set(chosen))(name)
        return Response(text.encode(errors="replace"), mimetype="application/octet-stream")

    return app
