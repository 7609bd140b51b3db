"""What lists hold, as JSON and as CSV columns."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from crisis_alert.detection.assessment import Category, Urgency
from crisis_alert.store.values import CaseState, Label, Origin, RiskTier

PatientText = Annotated[
    str | None, AfterValidator(lambda text: text or None), Field(description="Null for a viewer, and once erased.")
]
Seen = Annotated[str, Field(description="Send this with an act, which is then refused if it is out of date.")]


class Shape(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Listing[Item](Shape):
    items: list[Item]
    next_cursor: str | None


class Alert(Shape):
    id: int
    message_id: str = Field(description="The sender's id.")
    patient_id: str
    label: Label | None
    labelled_by: str | None
    labelled_at: datetime | None
    text: PatientText
    reasons: list[str] | None
    contact: PatientText
    probability: float | None
    category: Category | None
    urgency: Urgency
    origin: Origin
    risk_tier: RiskTier | None
    pipeline: str | None
    model_version: str | None
    degraded: bool | None
    system: str
    message_row: int = Field(description="Our id for the message.")
    sent_at: datetime
    created_at: datetime
    posted_at: datetime | None
    acknowledged_at: datetime | None
    acknowledged_by: str | None
    escalations: int
    erased_at: datetime | None
    case_id: int
    case_state: CaseState
    case_version: int
    owner_name: str | None
    outcome: str | None
    edited: bool
    seen: Seen


class Case(Shape):
    id: int
    patient_id: str
    state: CaseState
    urgency: Urgency
    risk_tier: RiskTier | None
    owner_name: str | None
    outcome: str | None
    version: int = Field(description="Rises with every change.")
    opened_at: datetime
    claimed_at: datetime | None
    resolved_at: datetime | None
    handed_over: bool = Field(description="Its owner was handed it, and has not answered.")
    category: Category | None = Field(description="As a specialist corrected it.")
    follow_up_at: datetime | None
    seen: Seen


class Message(Shape):
    message_row: int = Field(description="Our id.")
    message_id: str = Field(description="The sender's id.")
    patient_id: str
    system: str
    kind: str
    label: Label | None
    text: PatientText
    contact: PatientText
    sent_at: datetime
    erased_at: datetime | None
    escalate_at: datetime | None = Field(description="When this unreadable message becomes an alert, if unlabelled.")
    case_id: int | None
    edited: bool
    seen: Seen


class Turn(Shape):
    message_row: int
    from_staff: bool
    text: str
    sent_at: datetime
