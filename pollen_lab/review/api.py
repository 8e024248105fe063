"""The routes. Grains and fields are asked for by id; no request names a file."""

import mimetypes
import sqlite3
import time
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from pollen_lab.core.errors import UserError
from pollen_lab.counting.reviewed.decisions import State
from pollen_lab.counting.reviewed.grains import Grain
from pollen_lab.review import describing, edits
from pollen_lab.review.desk import Desk
from pollen_lab.review.editing import Conflict
from pollen_lab.review.fields import Field
from pollen_lab.review.guard import Guard
from pollen_lab.review.pictures import jpeg

PAGE = 120
DATASETS = "datasets"
_KEEP = {"Cache-Control": "private, max-age=3600"}


async def _desk(request: Request, key: str) -> Desk:
    if key != request.app.state.desk.key:
        raise Conflict("The server now shows another count. Reload the page.")
    return request.app.state.desk


OpenDesk = Annotated[Desk, Depends(_desk)]
Plane = Annotated[int | None, Query(ge=0)]
Since = Annotated[int | None, Query(ge=0, lt=2**31)]
routes = APIRouter(prefix="/api")


def build_app(desk: Desk) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.desk = desk
    app.include_router(routes)
    mimetypes.add_type("text/javascript", ".js")  # the Windows registry may say otherwise
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    app.add_middleware(Guard)
    for kind in (UserError, OSError, sqlite3.Error, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    return app


@routes.get("/overview")
def overview(request: Request, since: Since = None) -> Response:
    desk = request.app.state.desk
    with desk.lock:
        return JSONResponse(describing.overview(desk, since))


@routes.get("/gallery")
def gallery(
    desk: OpenDesk,
    state: State = State.OPEN,
    sample: str | None = None,
    taxon: str | None = None,
    lead: float | None = None,
    after: str = "",
) -> Response:
    """The page after the grain with this `lead` and id, which `next` gives."""
    with desk.lock:
        ranks = desk.shelves.page((state, sample, taxon), None if lead is None else (lead, after), PAGE)
        following = {"lead": ranks[-1][0], "after": ranks[-1][1]} if len(ranks) == PAGE else None
        return _grains(desk, [name for _, name in ranks], following)


@routes.get("/crop")
def crop(desk: OpenDesk, grain: str, plane: Plane = None) -> Response:
    return Response(desk.pictures.crop(_grain(desk, grain), plane), media_type="image/jpeg", headers=_KEEP)


@routes.get("/heat")
def heat(desk: OpenDesk, grain: str, taxon: str) -> Response:
    found = _grain(desk, grain)
    return JSONResponse(desk.heat_maps.of(found, taxon, desk.origin.images[found.image].um_per_px))


@routes.get("/fields")
def fields(desk: OpenDesk, sample: str) -> Response:
    with desk.lock:
        own = [one for one in desk.fields.all if desk.origin.images[one.image].scan.sample == sample]
        return JSONResponse([describing.field(desk, one) for one in own])


@routes.get("/fields/{number}")
def field(desk: OpenDesk, number: int, neighbours: bool = True) -> Response:
    """Finding the neighbours can take seconds the first time, so the page first asks without them."""
    found = _field(desk, number)
    shifts = desk.ledger.layout.neighbours(found.image) if neighbours else {}
    with desk.lock:
        return JSONResponse(describing.field(desk, found) | {"seen": describing.seen(desk, found, shifts)})


@routes.get("/fields/{number}/sharpest")
def sharpest(desk: OpenDesk, number: int) -> int:
    found = _field(desk, number)
    return desk.pictures.region(found.image, found.view, None)[1]


@routes.get("/fields/{number}/picture")
def picture(desk: OpenDesk, number: int, plane: Plane = None) -> Response:
    found = _field(desk, number)
    pixels, _ = desk.pictures.region(found.image, found.view, plane)
    return Response(jpeg(pixels), media_type="image/jpeg", headers=_KEEP)


@routes.post("/edits")
def edit(desk: OpenDesk, edit: Annotated[edits.Edit, Body()], since: Since = None) -> Response:
    """Answers once the decision is on disk, and in the tables."""
    with desk.editing() as editor:
        match edit:
            case edits.Judge():
                (editor.confirm if edit.action == "confirm" else editor.reject)(edit.grains)
            case edits.Rename():
                editor.rename(edit.grains, edit.taxon)
            case edits.Outline():
                editor.judge_outlines(edit.grains, edit.good)
            case edits.Move():
                editor.move(edit.grains, edit.box)
            case edits.Draw():
                editor.draw(_field(desk, edit.field), edit.box, edit.taxon, edit.plane)
            case edits.Tick(action="tick"):
                editor.tick(_field(desk, edit.field), edit.grains)
            case edits.Tick():
                editor.untick(_field(desk, edit.field))
            case edits.Undo():
                editor.undo(edit.edit)
        last = desk.ledger.log.last_edit
        return JSONResponse(describing.overview(desk, last - 1 if since is None else min(since, last - 1)))


@routes.get("/audit")
def audit(desk: OpenDesk) -> Response:
    with desk.lock:
        return JSONResponse(describing.audit(desk))


@routes.get("/audit/grains")
def audit_grains(desk: OpenDesk, start: Annotated[int, Query(ge=0)] = 0) -> Response:
    """Those of the audit that are still to be judged, in its order."""
    with desk.lock:
        queue = desk.audit.queue() if desk.audit else []
        left = [n for n in range(start, len(queue)) if desk.ledger.grains[queue[n]].state == State.OPEN]
        return _grains(desk, [queue[n] for n in left[:PAGE]], {"start": left[PAGE]} if len(left) > PAGE else None)


@routes.post("/audit")
def new_audit(
    desk: OpenDesk,
    per_taxon: Annotated[int, Body(ge=1, le=1000)],
    sample: Annotated[str | None, Body()] = None,
) -> Response:
    desk.new_audit(per_taxon, sample)
    return audit(desk)


@routes.post("/export")
def export(desk: OpenDesk) -> Response:
    result = desk.export(desk.folder / DATASETS / time.strftime("%Y%m%d-%H%M%S"))
    return JSONResponse(describing.exported(desk, result))


def _grain(desk: Desk, name: str) -> Grain:
    if found := desk.ledger.grains.get(name):
        return found
    raise HTTPException(404, "There is no such grain.")


def _field(desk: Desk, number: int) -> Field:
    if 0 <= number < len(desk.fields.all):
        return desk.fields.all[number]
    raise HTTPException(404, "There is no such field.")


def _grains(desk: Desk, names: list[str], following: describing.Json | None) -> Response:
    grains = [describing.grain(desk, desk.ledger.grains[name]) for name in names]
    return JSONResponse({"grains": grains, "next": following})


def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return JSONResponse(
            {"error": "; ".join(f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())}, 422
        )
    status = 409 if isinstance(error, Conflict) else 400 if isinstance(error, UserError) else 500
    return JSONResponse({"error": str(error)}, status)
