"""Retrained models: their verdicts, shadow runs, promotion and rollback."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from crisis_alert.monitoring import health
from crisis_alert.retraining import registry
from listener.access import Admin, Specialist, Viewer
from listener.api.acting import Body
from listener.context import Service
from listener.model_acts import ModelAct, perform
from listener.queries import Name

router = APIRouter(prefix="/models", tags=["models"])


class Models(BaseModel):
    in_use: str | None
    items: list[registry.ModelView]


class WantedLabels(BaseModel):
    items: list[registry.ToLabel]


class Named(Body):
    version: Name


class Done(BaseModel):
    detail: str


@router.get("")
def list_models(service: Service, _holder: Viewer) -> Models:
    """Newest first. `obstacle` says why a model cannot be promoted."""
    with service.db.read() as tx:
        in_use = health.status(tx, service.settings).model_version
        return Models(in_use=in_use, items=registry.list_models(tx, service.settings))


@router.get("/to-label")
def to_label(service: Service, _holder: Specialist, version: Annotated[Name, Query()]) -> WantedLabels:
    """The messages whose labels would do most to settle this model's verdict."""
    with service.db.read() as tx:
        return WantedLabels(items=registry.to_label(tx, registry.find(tx, version)))


@router.post("/{act}")
def change_model(service: Service, holder: Admin, act: ModelAct, model: Named) -> Done:
    """To roll back, name the live model. A refused promotion is 409, with the reasons."""
    return Done(detail=perform(service, act, model.version, holder.actor))
