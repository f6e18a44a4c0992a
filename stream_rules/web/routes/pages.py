"""The dashboard's page and the storefront's script."""

from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse

STATIC = Path(__file__).parents[1] / "static"

router = APIRouter(include_in_schema=False)

_POLICY = (
    "default-src 'self'; img-src 'self' data: https: http:; style-src 'self' 'unsafe-inline'; "
    "frame-ancestors 'none'; base-uri 'none'"
)


@router.get("/")
async def dashboard() -> FileResponse:
    headers = {"content-security-policy": _POLICY, "referrer-policy": "no-referrer"}
    return FileResponse(STATIC / "index.html", headers=headers)


@router.get("/storefront.js")
async def storefront() -> FileResponse:
    return FileResponse(STATIC / "storefront.js", headers={"cache-control": "max-age=3600"})
