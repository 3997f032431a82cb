"""The console's files. They hold no data, so they need no token."""

from pathlib import Path

from fastapi.responses import FileResponse, RedirectResponse

from perdure_contracts.problems import Code, Refusal
from perdure_gateway.access import open_router

FOLDER = Path(__file__).parents[1] / "console"
MEDIA_TYPES = {
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".txt": "text/plain",
    ".woff2": "font/woff2",
}

anyone = open_router()


@anyone.get("/", include_in_schema=False)
@anyone.get("/console", include_in_schema=False)
async def go_to_console() -> RedirectResponse:
    return RedirectResponse("/console/")


@anyone.get("/console/static/{name:path}", include_in_schema=False)
def send_console_file(name: str) -> FileResponse:
    file = FOLDER / name
    is_inside = not name.startswith("/") and ".." not in name
    if not (is_inside and file.suffix in MEDIA_TYPES and _exists(file)):
        raise Refusal(Code.NOT_FOUND, "The console has no such file. Reload the page.")
    return FileResponse(file, media_type=MEDIA_TYPES[file.suffix])


@anyone.get("/console/{view:path}", include_in_schema=False)
async def send_console() -> FileResponse:
    """One document for every view: its router reads the URL."""
    return FileResponse(FOLDER / "index.html", media_type="text/html")


def _exists(file: Path) -> bool:
    try:
        return file.is_file()
    except OSError:  # Such as a name that is too long to be a file's.
        return False
