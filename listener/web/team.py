"""Going on and off duty, and the admin's page of people."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from crisis_alert.errors import ConflictError
from crisis_alert.people import directory, duty
from crisis_alert.people.colleagues import colleague
from crisis_alert.people.roles import Holder, Role
from crisis_alert.triage import team
from listener.queries import Name
from listener.web.acts import Text
from listener.web.problems import PageRoute
from listener.web.rendering import go_to, render
from listener.web.sessions import AdminForm, AdminPage, SpecialistForm, Visit

router = APIRouter(route_class=PageRoute)
ChosenRole = Annotated[Role, Form()]


@router.post("/duty/on")
def go_on_duty(visit: SpecialistForm, back: Text = "/") -> Response:
    with visit.service.db.begin() as tx:
        duty.go_on(tx, visit.holder.actor)
    return go_to(back)


@router.post("/duty/off")
def go_off_duty(visit: SpecialistForm, to: Text = "", back: Text = "/") -> Response:
    with visit.service.db.begin() as tx:
        team.go_off_duty(tx, visit.holder.actor, colleague(tx, to) if to else None)
    return go_to(back)


@router.get("/people")
def list_people(visit: AdminPage) -> Response:
    with visit.service.db.read() as tx:
        values = {"people": directory.everyone(tx), "on_duty": duty.on_duty(tx)}
    return render(visit, "people.html", roles=list(Role), **values)


@router.post("/people/add")
def add_person(visit: AdminForm, name: Annotated[Name, Form()], role: ChosenRole, email: Text = "") -> Response:
    with visit.service.db.begin() as tx:
        tx.lock("people")
        if directory.stored_name(tx, name) in (person.name for person in directory.everyone(tx)):
            raise ConflictError("Someone has that name already. Change them in the list, or choose another name.")
        team.save_person(tx, Holder(name, role), email.strip(), visit.holder.actor)
    return go_to("/people")


@router.post("/people/change")
def change_person(visit: AdminForm, name: Text, role: ChosenRole, email: Text = "") -> Response:
    with visit.service.db.begin() as tx:
        tx.lock("people")
        # An old page must not bring back someone who has been removed since.
        person = directory.named(tx, name)
        if role != Role.ADMIN:
            _refuse_own(visit, person.name)
        team.save_person(tx, Holder(person.name, role), email.strip(), visit.holder.actor)
    return go_to("/people")


@router.post("/people/remove")
def remove_person(visit: AdminForm, name: Text) -> Response:
    with visit.service.db.begin() as tx:
        _refuse_own(visit, directory.named(tx, name).name)
        team.remove_person(tx, name, visit.holder.actor)
    return go_to("/people")


def _refuse_own(visit: Visit, name: str) -> None:
    """So that a slip cannot leave the clinic with no admin."""
    if name == visit.holder.name:
        raise ConflictError("You cannot take away your own access. Ask another admin.")
