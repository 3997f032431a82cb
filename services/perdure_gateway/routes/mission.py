"""The parcel mission, on a scratch stack. `perdure demo --web` serves these routes too."""

import asyncio
from http import HTTPStatus
from typing import Annotated

from fastapi import Path, Query, Request, Response

from perdure_contracts import limits
from perdure_contracts.mission import PATH, RUN_ID, MissionView, Run, SavedRuns
from perdure_contracts.tokens import Permission
from perdure_gateway.access import router_for
from perdure_gateway.bodies import JSON, Download
from perdure_gateway.mission.desk import Desk

watch = router_for(Permission.OBSERVE)
operate = router_for(Permission.OPERATE)
look_back = router_for(Permission.OBSERVE)
inspect = router_for(Permission.INSPECT)

RunId = Annotated[str, Path(pattern=RUN_ID)]
Wait = Annotated[float, Query(ge=0, le=limits.LONG_POLL_SECONDS)]
Latest = Annotated[str, Query(description="The `id` that the mission has now. Empty if none.")]


@watch.get(PATH, response_model=MissionView)
async def show_mission(request: Request, seen: int | None = None, wait: Wait = 0) -> Response:
    """The latest run. While `seen` is its `revision`, wait up to `wait` seconds for a change."""
    return Response(await _desk(request).watch(seen, wait), media_type=JSON)


@operate.post(f"{PATH}/start", status_code=HTTPStatus.ACCEPTED, response_model=MissionView)
async def start_mission(request: Request, after: Latest) -> Response:
    """Start a run, unless one is under way. It pauses after the kill."""
    _desk(request).start(after)
    return Response(_desk(request).view(), HTTPStatus.ACCEPTED, media_type=JSON)


@operate.post(f"{PATH}/resume", status_code=HTTPStatus.ACCEPTED, response_model=MissionView)
async def resume_mission(request: Request, run: Latest) -> Response:
    """Have a new stack open the data of the one that was killed."""
    _desk(request).resume(run)
    return Response(_desk(request).view(), HTTPStatus.ACCEPTED, media_type=JSON)


@look_back.get(f"{PATH}/runs")
async def list_mission_runs(request: Request) -> SavedRuns:
    """The runs whose evidence is kept."""
    return SavedRuns(runs=await asyncio.to_thread(_desk(request).shelf.runs))


@look_back.get(f"{PATH}/runs/{{run}}")
async def show_mission_run(request: Request, run: RunId) -> Run:
    """A saved run, with its events, its log and its source."""
    return await asyncio.to_thread(_desk(request).shelf.run, run)


@inspect.get(f"{PATH}/runs/{{run}}/files/{{name}}", response_class=Download)
async def read_mission_evidence(request: Request, run: RunId, name: str) -> Download:
    """One of a saved run's `files`."""
    return Download(await asyncio.to_thread(_desk(request).shelf.file, run, name))


def _desk(request: Request) -> Desk:
    desk: Desk = request.app.state.desk
    return desk
