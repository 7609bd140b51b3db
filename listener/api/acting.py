"""What REST acts take, and how one is performed and answered."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends
from pydantic import BaseModel, ConfigDict, Field

from crisis_alert.people.roles import Holder
from crisis_alert.store.values import Label
from crisis_alert.triage.acts import acting
from crisis_alert.triage.checks import Act
from crisis_alert.triage.views import AlertView, CaseView, case_view
from crisis_alert.worklists.listing import read_alert
from listener.access import Specialist
from listener.context import Service
from listener.queries import Name, RowNumber


class Body(BaseModel):
    # A field that was dropped in silence could be a note, or a guard, that its sender relies on.
    model_config = ConfigDict(extra="forbid")


class Seen(Body):
    seen: Name | None = Field(None, description="As you read it. 409 if what it stands for has changed since.")
    version: RowNumber | None = Field(None, description="The case's, as you read it. 409 if it has changed since.")

    def act(self, holder: Holder) -> Act:
        return Act(holder.actor, self.seen, self.version)


class NewLabel(Seen):
    label: Label
    overrule: bool = Field(False, description="Without `seen`: to replace a colleague's `crisis`, or close their case.")

    def act(self, holder: Holder) -> Act:
        return Act(holder.actor, self.seen, self.version, self.overrule)


@dataclass(frozen=True)
class _Caller:
    """Each act is answered with the state that it left."""

    service: Service
    holder: Specialist

    def on_alert(self, act: Callable[..., object], body: Seen | None, alert_id: int, *arguments: Any) -> AlertView:
        with acting(self.service.db, self.holder.actor) as tx:
            act(tx, (body or Seen()).act(self.holder), alert_id, *arguments)
            return read_alert(tx, self.holder, alert_id)

    def on_case(self, act: Callable[..., object], body: Seen, case_id: int, *arguments: Any) -> CaseView:
        with acting(self.service.db, self.holder.actor) as tx:
            act(tx, body.act(self.holder), case_id, *arguments)
            return case_view(tx, case_id)


Caller = Annotated[_Caller, Depends()]
