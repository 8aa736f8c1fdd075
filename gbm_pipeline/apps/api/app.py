"""The FastAPI application."""

from collections.abc import Sequence
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi_offline import FastAPIOffline

from gbm_pipeline.apps.api.routes import router
from gbm_pipeline.apps.latest import Latest
from gbm_pipeline.errors import GbmError, NotFoundError


def create_app(data_dir: Path, allowed_hosts: Sequence[str] = ("*",)) -> FastAPI:
    # The offline variant serves Swagger UI's own files, so that /docs asks nothing of a CDN.
    app = FastAPIOffline(
        title="gbm_pipeline",
        description="Scores, picks, explanations, performance and forecasts from one data directory. Read-only.",
        redoc_url=None,
        telemetry={"auto_configure": False},
    )
    app.state.latest = Latest(data_dir)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=allowed_hosts)
    app.include_router(router)

    @app.get("/", include_in_schema=False)
    def home() -> RedirectResponse:
        return RedirectResponse("docs")

    @app.exception_handler(GbmError)
    def refuse(request: Request, error: GbmError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 404 if isinstance(error, NotFoundError) else 400)

    return app
