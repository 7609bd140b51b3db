"""The web pages."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from listener.web import acts, models, records, reports, sign_in, single_sign_on, team, work
from listener.web.policy import BrowserPolicy
from listener.web.problems import error_page
from listener.web.sessions import LockedError

__all__ = ["error_page", "install"]
PARTS = (sign_in, work, acts, team, records, reports, models)


def install(app: FastAPI) -> None:
    """Add the pages to the application."""
    for part in PARTS:
        app.include_router(part.router, include_in_schema=False)
    single_sign_on.install(app)
    app.add_exception_handler(LockedError, sign_in.locked_page)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.add_middleware(BrowserPolicy)
