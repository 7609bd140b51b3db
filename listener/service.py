"""The HTTP half, put together."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI

from crisis_alert.detection.questionnaires.rules import load_rules
from crisis_alert.integrations.slack.client import Slack
from crisis_alert.integrations.slack.interactions import Interactions
from crisis_alert.integrations.slack.socket import Socket
from listener import api, errors, health, ingest, integrations, questionnaires, web
from listener.context import Context
from listener.refused_pushes import NoteAnswers
from listener.watch import Watch


def create_app(context: Context) -> FastAPI:
    load_rules(context.settings.questionnaires_file)  # A faulty file stops the start, not the first form.
    slack = context.settings.slack
    # The interactive documentation would load its scripts from a CDN, so only /openapi.json is served.
    app = FastAPI(title="crisis-alert", version=version("crisis-alert"), docs_url=None, redoc_url=None, lifespan=_life)
    app.state.context = context
    app.state.pushes = ingest.push_groups(context)
    app.state.interactions = slack and Interactions(context.db, context.settings, Slack(slack))
    for router in (ingest.router, questionnaires.router, health.router, integrations.router, api.router):
        app.include_router(router)
    errors.install(
        app,
        {**integrations.error_forms, "/v1/": errors.as_json, "/slack/": errors.as_json, "/": web.error_page},
    )
    web.install(app)
    app.add_middleware(NoteAnswers, refused=context.refused, clock=context.db.clock)
    return app


def create_health_app(context: Context) -> FastAPI:
    """The health routes alone, for an alerter that runs by itself."""
    app = FastAPI(openapi_url=None)
    app.state.context = context
    app.include_router(health.router)
    errors.install(app, {})
    return app


@asynccontextmanager
async def _life(app: FastAPI) -> AsyncIterator[None]:
    context: Context = app.state.context
    app_token = context.settings.slack and context.settings.slack.app_token
    socket = Socket(app.state.interactions, app_token.get_secret_value()) if app_token else None
    stop = threading.Event()
    for work in [Watch(context, socket).run, *([socket.run] if socket else [])]:
        threading.Thread(target=work, args=(stop,), daemon=True).start()
    yield
    stop.set()
