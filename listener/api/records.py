"""Health, the audit trail, risk tiers and erasure."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field, StrictInt

from crisis_alert.monitoring.overview import Overview, overview
from crisis_alert.triage import patients, retention
from crisis_alert.worklists import audit_trail
from crisis_alert.worklists.audit_trail import AuditEntry
from listener.access import Admin, Viewer
from listener.api.acting import Body
from listener.context import Service
from listener.queries import OR_CSV, AuditQuery, Name
from listener.shapes import Listing

router = APIRouter(tags=["records"])


class Patient(Body):
    patient_id: Name | StrictInt


class PatientTier(Patient):
    risk_tier: str | None = Field(description="`high`, `moderate` or `low`. Null removes the patient's tier.")


class Loaded(BaseModel):
    patients: int


class Erased(BaseModel):
    messages: int


@router.get("/health")
def get_health(service: Service, _holder: Viewer) -> Overview:
    with service.db.read() as tx:
        return overview(tx, service.settings)


@router.get("/audit", response_model=Listing[AuditEntry], responses=OR_CSV)
def list_audit(service: Service, _holder: Admin, query: Annotated[AuditQuery, Query()]) -> Any:
    """Who read patient text and who changed what, newest first."""
    return query.answer(service, audit_trail.list_entries, AuditEntry, "audit")


@router.post("/risk-tiers")
def load_risk_tiers(service: Service, holder: Admin, items: list[PatientTier]) -> Loaded:
    """All or nothing. Patients who are not named keep the tier that they have."""
    tiers = patients.parse_tiers(
        (f"Item {index}", str(item.patient_id), item.risk_tier or "") for index, item in enumerate(items)
    )
    with service.db.begin() as tx:
        patients.load_tiers(tx, tiers, holder.actor)
    return Loaded(patients=len(tiers))


@router.post("/erasures")
def erase_patient(service: Service, holder: Admin, patient: Patient) -> Erased:
    """Erase one patient's text for good. 409 while a person or the model has yet to deal with any of it."""
    with service.db.begin() as tx:
        return Erased(messages=retention.erase_patient(tx, str(patient.patient_id), holder.actor))
