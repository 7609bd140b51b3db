"""People, and who is on duty."""

from datetime import datetime
from typing import Any

from fastapi import APIRouter
from pydantic import Field

from crisis_alert.people import directory, duty
from crisis_alert.people.colleagues import colleague
from crisis_alert.people.roles import Holder, Role
from crisis_alert.settings import Settings
from crisis_alert.store.database import Transaction
from crisis_alert.triage import team
from listener.access import Admin, Specialist, Viewer
from listener.api.acting import Body
from listener.context import Service
from listener.queries import Name
from listener.shapes import Shape

router = APIRouter(tags=["team"])


class Person(Shape):
    name: str
    role: Role
    email: str | None
    chat_id: str | None = Field(description="Their Slack account, once it has been found by their email address.")
    added_at: datetime


class People(Shape):
    items: list[Person]


class Named(Body):
    name: Name


class NewPerson(Named):
    role: Role
    email: Name | None = None


class Removed(Shape):
    released_cases: int


class Duty(Shape):
    in_use: bool
    on_duty: list[str]


class Leaving(Body):
    to: Name | None = Field(None, description="Who gets your cases. Default: whoever on duty has fewest, or the queue.")


class Left(Duty):
    cases: dict[int, str | None] = Field(description="Who has each of your cases now.")


@router.get("/people", response_model=People)
def list_people(service: Service, _holder: Admin) -> Any:
    with service.db.read() as tx:
        return {"items": directory.everyone(tx)}


@router.post("/people", response_model=Person)
def save_person(service: Service, holder: Admin, body: NewPerson) -> Any:
    """Add a person, or change the one of this name."""
    with service.db.begin() as tx:
        return team.save_person(tx, Holder(body.name, body.role), body.email, holder.actor)


@router.post("/people/remove")
def remove_person(service: Service, holder: Admin, body: Named) -> Removed:
    """End their sessions, tokens and clicks, and put their cases back in the queue."""
    with service.db.begin() as tx:
        return Removed(released_cases=team.remove_person(tx, body.name, holder.actor))


def _duty(tx: Transaction, settings: Settings) -> dict[str, Any]:
    return {"in_use": duty.in_use(tx, settings), "on_duty": [person.name for person in duty.on_duty(tx)]}


@router.get("/duty", response_model=Duty)
def get_duty(service: Service, _holder: Viewer) -> Any:
    with service.db.read() as tx:
        return _duty(tx, service.settings)


@router.post("/duty/on", response_model=Duty)
def go_on_duty(service: Service, holder: Specialist, _body: Body | None = None) -> Any:
    with service.db.begin() as tx:
        duty.go_on(tx, holder.actor)
        return _duty(tx, service.settings)


@router.post("/duty/off", response_model=Left)
def go_off_duty(service: Service, holder: Specialist, body: Leaving | None = None) -> Any:
    with service.db.begin() as tx:
        given = team.go_off_duty(tx, holder.actor, colleague(tx, body.to) if body and body.to else None)
        return _duty(tx, service.settings) | {"cases": {case: taker and taker.name for case, taker in given.items()}}
