"""Candidate models, their verdicts, and which one is live. Nothing here loads a model.

A model is a zipped model folder in a row, so every replica can fetch it. The archive can hold phrases that
patients wrote, so no page or route shows it. With no live row, the configured model is in use.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import delete, insert, select, update

from crisis_alert.errors import ConflictError, NotFoundError
from crisis_alert.monitoring import health
from crisis_alert.people import audit
from crisis_alert.people.actor import Actor
from crisis_alert.retraining import shadow
from crisis_alert.retraining.verdict import Result, Verdict
from crisis_alert.settings import Settings
from crisis_alert.store.database import Record, Transaction
from crisis_alert.store.schema import labels, messages, models, shadow_assessments

VERDICT_LIFE = timedelta(days=7)
KEPT_CANDIDATES = 10


class State(StrEnum):
    CANDIDATE = "candidate"
    SHADOW = "shadow"  # A candidate that also scores live messages, and alerts nobody.
    LIVE = "live"
    RETIRED = "retired"  # Replaced by a promotion. A rollback brings back the latest of these.


@dataclass(frozen=True)
class Report:
    origin: str
    """`retrained` or `imported`."""
    trained_before: datetime
    """It learnt from no message sent at or after this time."""
    labels: int | None = None
    """How many of the clinic's labels it learnt from. Unknown for an imported model."""
    crises: int | None = None
    verdict: Verdict | None = None
    shadow_from: int | None = None
    """In shadow, it scores the messages whose ids are above this."""


@dataclass(frozen=True)
class Model:
    version: str
    state: State
    created_at: datetime
    promoted_at: datetime | None
    report: Report


@dataclass(frozen=True)
class ModelView(Model):
    obstacle: str | None
    """Why it cannot be promoted now, in whole sentences. None if it can."""
    in_shadow: shadow.Tally | None


@dataclass(frozen=True)
class Promotion:
    promoted: bool
    message: str


@dataclass(frozen=True)
class ToLabel:
    message_row: int
    message_id: str
    patient_id: str
    sent_at: datetime


_LOCK = "models"
_REPORT = TypeAdapter(Report)
_MODELS = select(*models.c["version", "state", "created_at", "promoted_at", "report"]).order_by(
    models.c.created_at.desc(), models.c.version
)


def _model(row: Record) -> Model:
    return Model(row.version, State(row.state), row.created_at, row.promoted_at, _REPORT.validate_python(row.report))


def list_models(tx: Transaction, settings: Settings) -> list[ModelView]:
    """Newest first."""
    return [
        ModelView(**vars(model), obstacle=obstacle(tx, model, settings), in_shadow=shadow.tally(tx, model.version))
        for model in map(_model, tx.execute(_MODELS).all())
    ]


def find(tx: Transaction, name: str) -> Model:
    """By its version, or by any part of it that no other has."""
    known = list(map(_model, tx.execute(_MODELS)))
    found = [m for m in known if m.version == name] or [m for m in known if name in m.version.split("+")]
    found = found or [m for m in known if name and name in m.version]
    if not found:
        raise NotFoundError("No model has that version.")
    if len(found) > 1:
        raise ConflictError("Several models have that part in their versions. Give the whole version.")
    return found[0]


def in_state(tx: Transaction, state: State) -> Model | None:
    """The newest. At most one model is live, and at most one is in shadow."""
    row = tx.execute(_MODELS.where(models.c.state == state).limit(1)).first()
    return _model(row) if row else None


def succession(tx: Transaction) -> list[str]:
    """The live model's version, then those that rollbacks would return to. Empty if the configured model is in use."""
    promoted = select(models.c.version).where(models.c.state.in_([State.LIVE, State.RETIRED]))
    return list(tx.execute(promoted.order_by(models.c.state != State.LIVE, models.c.promoted_at.desc())).scalars())


def archive(tx: Transaction, version: str) -> bytes:
    content = tx.scalar(select(models.c.archive).where(models.c.version == version))
    if content is None:
        raise NotFoundError("No model has that version.")
    return bytes(content)


def export(tx: Transaction, name: str, actor: Actor) -> bytes:
    """The archive, with the reading on record."""
    tx.lock()
    version = find(tx, name).version
    audit.record(tx, actor, "model.exported", f"model:{version}")
    return archive(tx, version)


def add(tx: Transaction, version: str, content: bytes, report: Report, actor: Actor) -> None:
    """Store a candidate, or renew what is known of a stored one. Only the newest candidates are kept."""
    tx.lock(_LOCK)
    if row := tx.execute(_MODELS.where(models.c.version == version)).first():
        known = _model(row)
        _change(tx, known, report=replace(report, shadow_from=known.report.shadow_from))
    else:
        values = {"version": version, "state": State.CANDIDATE, "archive": content, "created_at": tx.now}
        tx.execute(insert(models).values(**values, report=_REPORT.dump_python(report, mode="json")))
    audit.record(tx, actor, f"model.{report.origin}", f"model:{version}", labels=report.labels)
    for old in tx.execute(_MODELS.where(models.c.state == State.CANDIDATE).offset(KEPT_CANDIDATES)).all():
        discard(tx, old.version, actor)


def record_verdict(tx: Transaction, version: str, verdict: Verdict, actor: Actor) -> None:
    tx.lock(_LOCK)
    model = find(tx, version)
    _change(tx, model, report=replace(model.report, verdict=verdict))
    found = verdict.comparison
    detail = {"against": verdict.against, "result": found.result, "reasons": found.reasons}
    audit.record(tx, actor, "model.compared", f"model:{model.version}", **detail)


def obstacle(tx: Transaction, model: Model, settings: Settings) -> str | None:
    """Why the model cannot be promoted now."""
    if model.state == State.LIVE:
        return "It is live already."
    if (verdict := model.report.verdict) is None:
        return "It has no verdict. Compare it with the current model: `crisis-alert model compare`."
    if change := _change_since(tx, model, verdict, settings):
        return f"Its verdict is out of date: {change}. Compare it again: `crisis-alert model compare`."
    return None if verdict.comparison.result == Result.PASSED else " ".join(verdict.comparison.reasons)


def _change_since(tx: Transaction, model: Model, verdict: Verdict, settings: Settings) -> str | None:
    live, running = in_state(tx, State.LIVE), health.status(tx, settings)
    # The configured model has no row, so only the alerters can say that it has been replaced.
    configured = None if "model_degraded" in running.alarms else running.model_version
    if verdict.against_promoted != bool(live) or (live.version if live else configured) not in (verdict.against, None):
        return "it was compared with a model that is not the one in use"
    if any(getattr(verdict, name) != getattr(settings, name) for name in ("pipeline", "cost_ratio", "prevalence")):
        return "it was reached with another pipeline, cost ratio or prevalence"
    if tx.now - verdict.made_at > VERDICT_LIFE:
        return f"it is over {VERDICT_LIFE.days} days old"
    labelled = set(tx.execute(select(labels.c.message_id).where(labels.c.id > verdict.last_label)).scalars())
    if labelled.intersection(verdict.comparison.disagreements):
        return "messages on which the two models disagree have been labelled since"
    if labelled.intersection(shadow.lost_crises(tx, model.version)):
        return "in shadow it has since missed a crisis that the current model caught"
    return None


def to_label(tx: Transaction, model: Model) -> list[ToLabel]:
    """The messages that its verdict asks for and that still have no label. Patients' ids are for specialists."""
    wanted = model.report.verdict.comparison.to_label if model.report.verdict else ()
    query = select(*messages.c["id", "external_id", "patient_id", "sent_at"]).where(
        messages.c.id.in_(wanted), messages.c.label.is_(None), messages.c.erased_at.is_(None)
    )
    found = {row.id: ToLabel(*row) for row in tx.execute(query)}
    return [found[row] for row in wanted if row in found]


def promote(tx: Transaction, name: str, actor: Actor, settings: Settings) -> Promotion:
    """A refusal is returned and not raised, so that its audit row is committed."""
    tx.lock(_LOCK)
    model = find(tx, name)
    if reason := obstacle(tx, model, settings):
        audit.record(tx, actor, "model.promotion_refused", f"model:{model.version}", reason=reason)
        return Promotion(False, f"Not promoted. {reason}")
    if live := in_state(tx, State.LIVE):
        _change(tx, live, state=State.RETIRED)
    _change(tx, model, state=State.LIVE, promoted_at=tx.now)
    audit.record(tx, actor, "model.promoted", f"model:{model.version}", replaces=live and live.version)
    return Promotion(True, f"Promoted {model.version}. Every alerter takes it up within seconds.")


def roll_back(tx: Transaction, actor: Actor) -> str:
    """Go back to the model that the live one replaced, with no conditions. Returns a sentence that says which."""
    tx.lock(_LOCK)
    if (live := in_state(tx, State.LIVE)) is None:
        raise ConflictError("No promoted model is live, so there is nothing to roll back.")
    # Someone found fault with it, so its old verdict must not let it back in.
    _change(tx, live, state=State.CANDIDATE, report=replace(live.report, verdict=None))
    if before := next(iter(succession(tx)), None):
        _change(tx, find(tx, before), state=State.LIVE)
    audit.record(tx, actor, "model.rolled_back", f"model:{live.version}", to=before)
    return f"Rolled back from {live.version} to {before or 'the configured model'}."


def start_shadow(tx: Transaction, name: str, actor: Actor) -> Model:
    """It takes the place of any other model in shadow, and starts with the next message."""
    tx.lock(_LOCK)
    model = find(tx, name)
    if model.state != State.CANDIDATE:
        raise ConflictError(f"Only a candidate can be put in shadow, and this model's state is {model.state}.")
    if in_state(tx, State.SHADOW):
        stop_shadow(tx, actor)
    _change(tx, model, state=State.SHADOW, report=replace(model.report, shadow_from=shadow.last_message(tx)))
    audit.record(tx, actor, "model.shadow_started", f"model:{model.version}")
    return model


def stop_shadow(tx: Transaction, actor: Actor) -> Model:
    tx.lock(_LOCK)
    if (model := in_state(tx, State.SHADOW)) is None:
        raise ConflictError("No model is in shadow.")
    _change(tx, model, state=State.CANDIDATE)
    audit.record(tx, actor, "model.shadow_stopped", f"model:{model.version}")
    return model


def discard(tx: Transaction, name: str, actor: Actor) -> Model:
    """Delete a model, and with it whatever phrases it had learnt."""
    tx.lock(_LOCK)
    model = find(tx, name)
    if model.state == State.LIVE:
        raise ConflictError("That model is live. Roll it back first.")
    tx.execute(delete(shadow_assessments).where(shadow_assessments.c.model_version == model.version))
    tx.execute(delete(models).where(models.c.version == model.version))
    audit.record(tx, actor, "model.discarded", f"model:{model.version}")
    return model


def _change(tx: Transaction, model: Model, *, report: Report | None = None, **values: Any) -> None:
    if report:
        values["report"] = _REPORT.dump_python(report, mode="json")
    tx.execute(update(models).where(models.c.version == model.version).values(**values))
