"""The tables. A change here needs a migration in `migrations/versions`."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    false,
    text,
)

from crisis_alert.store.values import Kind


class Moment(TypeDecorator[datetime]):
    """An aware UTC time, also on SQLite, which stores no zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)
Id = BigInteger().with_variant(Integer, "sqlite")


def _id() -> Column[int]:
    return Column("id", Id, primary_key=True)


def _required(name: str, kind: Any, *more: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, *more, nullable=False, **options)


def _flag(name: str) -> Column[Any]:
    return _required(name, Boolean, server_default=false())


def _partial(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, postgresql_where=text(where), sqlite_where=text(where))


messages = Table(
    "messages",
    metadata,
    _id(),
    _required("system", Text),
    _required("external_id", Text),
    _required("patient_id", Text),
    _required("kind", Text),
    # Empty for the patient's one default conversation.
    _required("conversation_id", Text, server_default=""),
    # The text of the standing assessment. Retention and erasure empty it and set `erased_at`.
    _required("text", Text),
    # Of the first text. It outlives erasure, so that a poll cannot bring the text back.
    _required("digest", Text),
    # Drawn anew when an edit replaces the text, so that an act on earlier words can be told apart. A counter
    # would repeat its values after a restore.
    _required("text_version", Integer, server_default="0"),
    # A questionnaire, which rules assess. Its text holds the answers that a person must see.
    _flag("is_form"),
    # All that it answered. Patient text.
    Column("form", JSON(none_as_null=True)),
    Column("contact", Text),
    Column("sender", Text),
    _required("attributes", JSON),
    # Its attributes may hold every column that a SQL query returned, and so patient text.
    _flag("raw_attributes"),
    _required("sent_at", Moment, index=True),
    _required("received_at", Moment),
    # Orders the turns of a conversation that share a `sent_at`.
    _required("arrival", BigInteger, server_default="0"),
    Column("erased_at", Moment),
    # The case that was unresolved when this message, or an edit of it, came without raising an alert.
    Column("further_to", Id),
    # The standing assessment and the latest label, copied here so that lists and reports read one table.
    Column("assessment_id", Id),
    Column("probability", Double),
    Column("decision", Text),
    Column("model_version", Text),
    Column("passed_filter", Boolean),
    Column("label", Text),
    # Set while a fallback's assessment waits for the configured pipeline.
    Column("degraded_at", Moment),
    # Set while the message is on the review list, which runs from the highest rank down.
    Column("review_rank", Double),
    # When an unreadable message that nobody has labelled becomes an alert.
    Column("escalate_at", Moment),
    # For a routine message drawn at random for review, the chance that it had of being drawn.
    Column("sample_share", Double),
    # The patient is part of the key so that a reused id can never put one patient's words on another's card.
    UniqueConstraint("external_id", "system", "patient_id"),
    Index("ix_messages_patient_id", "patient_id", "sent_at"),
    Index("ix_messages_conversation", "patient_id", "conversation_id", "sent_at", "arrival"),
    _partial("ix_messages_degraded", "id", where="degraded_at IS NOT NULL"),
    _partial("ix_messages_review", "review_rank", "id", where="review_rank IS NOT NULL"),
    _partial("ix_messages_escalate_at", "escalate_at", where="escalate_at IS NOT NULL"),
    _partial("ix_messages_labelled", "id", where="label IS NOT NULL"),
    _partial("ix_messages_label", "label", "sent_at", where="label IS NOT NULL"),
    _partial("ix_messages_unerased", "received_at", where="erased_at IS NULL"),
    _partial("ix_messages_live", "received_at", where="kind = 'live'"),
    _partial("ix_messages_further_to", "further_to", where="further_to IS NOT NULL"),
    _partial("ix_messages_raw_attributes", "erased_at", where="raw_attributes"),
)
_ASSESSED = (messages.c.kind == Kind.LIVE) | (messages.c.kind == Kind.BACKFILL)
FROM_PATIENT = _ASSESSED | (messages.c.kind == Kind.BY_HAND)
"""The messages that lists and labels are about."""
FOR_THE_MODEL = _ASSESSED & ~messages.c.is_form
"""Those that the model is judged on and learns from."""

# Every text that an edited message has had. A message that was never edited has no row.
revisions = Table(
    "revisions",
    metadata,
    Column("message_id", Id, ForeignKey("messages.id"), primary_key=True),
    Column("digest", Text, primary_key=True),
    # The latest text has the highest.
    _required("number", Integer, server_default="0"),
    _required("text", Text),
    _required("received_at", Moment),
    # By the sender's clock, if it gave a time.
    Column("written_at", Moment),
)

# Texts that wait to be assessed. Each carries its own text, so that an edit cannot overtake it.
pending = Table(
    "pending",
    metadata,
    _id(),
    _required("message_id", Id, ForeignKey("messages.id"), index=True),
    _required("text", Text),
    _required("unreadable", Boolean),
    # A questionnaire's answers, as they stood with this text.
    Column("form", JSON(none_as_null=True)),
    # A staff turn is not assessed. It waits here so that the answers after it are assessed again.
    _flag("from_staff"),
    # It is not new: a turn before it came late.
    _flag("again"),
    _required("long", Boolean),
    _required("priority", Integer),
    _required("queued_at", Moment),
    # While an alerter has the text, this is the end of its lease.
    _required("due_at", Moment),
    Index("ix_pending_order", "long", "priority", "id"),
    sqlite_autoincrement=True,
)

assessments = Table(
    "assessments",
    metadata,
    _id(),
    _required("message_id", Id, ForeignKey("messages.id"), index=True),
    _required("model_version", Text),
    _required("pipeline", Text),
    _required("probability", Double),
    _required("decision", Text),
    Column("category", Text),
    _required("urgency", Text),
    _required("reasons", JSON),
    Column("span_start", Integer),
    Column("span_end", Integer),
    _required("unreadable", Boolean),
    _required("degraded", Boolean),
    # The ids of the turns that came before the message at the time.
    Column("context", JSON),
    _required("created_at", Moment),
)

cases = Table(
    "cases",
    metadata,
    _id(),
    _required("patient_id", Text, index=True),
    _required("state", Text),
    _required("urgency", Text),
    Column("owner", Text),
    Column("owner_name", Text),
    # It was handed to its owner, who has not yet answered.
    _flag("handed_over"),
    # How many messages and edits have come, while it was unresolved, without raising an alert.
    _required("further_messages", Integer, server_default="0"),
    Column("outcome", Text),
    # As a specialist corrected it.
    Column("category", Text),
    Column("follow_up_at", Moment),
    # Rises with every change, so that a click made on an older view can be told apart.
    _required("version", Integer),
    _required("opened_at", Moment),
    Column("claimed_at", Moment),
    Column("resolved_at", Moment, index=True),
    Column("notified_at", Moment),
    _partial("uq_cases_unresolved", "patient_id", where="resolved_at IS NULL", unique=True),
)

alerts = Table(
    "alerts",
    metadata,
    _id(),
    _required("message_id", Id, ForeignKey("messages.id"), unique=True),
    _required("case_id", Id, ForeignKey("cases.id"), index=True),
    _required("origin", Text),
    _required("urgency", Text),
    _required("created_at", Moment, index=True),
    Column("posted_at", Moment),
    Column("acknowledged_at", Moment),
    Column("acknowledged_by", Text),
    # When the first label was given: the papers' time of triage.
    Column("labelled_at", Moment),
    # Set until someone acknowledges the alert: the next step is due one interval after this time.
    Column("waiting_since", Moment),
    _required("escalations", Integer),
    Column("waiting_for", Text),
    _partial("ix_alerts_waiting", "waiting_since", where="waiting_since IS NOT NULL"),
)

# Append-only, held by a trigger.
labels = Table(
    "labels",
    metadata,
    _id(),
    _required("message_id", Id, ForeignKey("messages.id"), index=True),
    _required("label", Text),
    _required("actor", Text),
    _required("actor_name", Text),
    _required("created_at", Moment),
)

# Slack clicks already acted on, so that a replay changes nothing.
clicks = Table("clicks", metadata, Column("key", Text, primary_key=True), _required("created_at", Moment))

# What has been posted in a chat channel. A post that folds several alerts together has a row for each.
cards = Table(
    "cards",
    metadata,
    _id(),
    # Empty on a post of further messages.
    Column("alert_id", Id, ForeignKey("alerts.id"), index=True),
    _required("case_id", Id, ForeignKey("cases.id"), index=True),
    # The channel as configured, and as the chat service names it.
    _required("channel", Text),
    _required("channel_id", Text),
    _required("ts", Text),
    # Empty on the card that heads the case's thread.
    Column("thread_ts", Text),
    # The ids of the messages whose text it may show. Empty if that is not known.
    Column("quotes", JSON),
    # It was deleted, or can no longer be edited.
    _flag("lost"),
    Index("ix_cards_ts", "ts"),
)

# The pager's open incidents: at most one for a case.
incidents = Table(
    "incidents",
    metadata,
    Column("key", Text, primary_key=True),
    _required("case_id", Id, ForeignKey("cases.id"), index=True),
    _required("urgency", Text),
    # It is resolved once no alert up to this one waits.
    _required("last_alert_id", Id),
)

deliveries = Table(
    "deliveries",
    metadata,
    _id(),
    _required("key", Text, unique=True),
    _required("route", Text),
    _required("event", Text),
    # A route sends one delivery of a lane at a time.
    _required("lane", Text),
    Column("alert_id", Id, ForeignKey("alerts.id"), index=True),
    Column("case_id", Id, ForeignKey("cases.id"), index=True),
    # Never patient text.
    _required("payload", JSON),
    _required("priority", Integer),
    _required("created_at", Moment),
    _required("due_at", Moment),
    # Set while an alerter is sending; `due_at` is then the end of its lease.
    Column("started_at", Moment),
    _required("attempts", Integer),
    # An earlier attempt may have arrived.
    _required("in_doubt", Boolean),
    Column("error", Text),
    # From when a failing delivery counts as stuck: at once on a dead route, otherwise once the failure has lasted.
    Column("stuck_at", Moment),
    Column("sent_at", Moment),
    _partial("ix_deliveries_stuck", "stuck_at", where="stuck_at IS NOT NULL"),
    _partial("ix_deliveries_unsent", "route", "priority", "id", where="sent_at IS NULL"),
    _partial("ix_deliveries_started", "route", where="started_at IS NOT NULL"),
    Index("ix_deliveries_lane", "lane", "id"),
)

# The routes that the alerters serve. Deliveries are written for these, whichever half writes them.
routes = Table(
    "routes",
    metadata,
    Column("name", Text, primary_key=True),
    _required("seen_at", Moment),
    Column("paused_until", Moment),
)

# The channels that each chat route posts in, as configured.
channels = Table(
    "channels",
    metadata,
    Column("route", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    # What does not work there, as the end of a sentence.
    Column("error", Text),
)

sources = Table(
    "sources",
    metadata,
    Column("name", Text, primary_key=True),
    # No poll or sweep reads further back than this.
    _required("floor", Moment),
    # Where the next poll reads from: `polled_at`, or until there is one, when the source was first seen.
    _required("cursor", Moment),
    # The start of the last successful poll, and when an alerter last worked on any poll.
    Column("polled_at", Moment),
    Column("tried_at", Moment),
    _required("swept_at", Moment),
    Column("error", Text),
    # The newest row at the last check of the time zone, and how late how many new rows in a row have seemed.
    Column("newest_at", Moment),
    Column("lag_seconds", Double),
    _required("lagging_rows", Integer),
)

# Resources that a hook named without sending them, until a source has fetched them.
fetches = Table(
    "fetches",
    metadata,
    _id(),
    _required("source", Text),
    Column("reference", Text),
    _required("created_at", Moment),
    _required("due_at", Moment),
    _required("attempts", Integer),
)

processes = Table(
    "processes",
    metadata,
    Column("name", Text, primary_key=True),
    _required("half", Text),
    _required("seen_at", Moment),
    Column("pipeline", Text),
    Column("model_version", Text),
    # Why the pipeline in use is not the configured one.
    Column("degraded", Text),
    # The configured model is on its way, and has not failed.
    _flag("loading"),
    # What keeps failing here: an alerter's steps of escalation, or a listener's ways in, each as `name:HTTP status`.
    Column("failing", Text),
)

# When each periodic job that only one replica should do was last taken.
duties = Table("duties", metadata, Column("name", Text, primary_key=True), _required("taken_at", Moment))

alarms = Table(
    "alarms",
    metadata,
    _id(),
    _required("name", Text),
    _required("detail", Text),
    _required("raised_at", Moment),
    Column("cleared_at", Moment),
    _partial("uq_alarms_active", "name", where="cleared_at IS NULL", unique=True),
)

people = Table(
    "people",
    metadata,
    Column("name", Text, primary_key=True),
    _required("role", Text),
    # In lower case.
    Column("email", Text, unique=True),
    # Their account in the chat service, and with the single sign-on provider.
    Column("chat_id", Text, unique=True),
    Column("sign_on_id", Text, unique=True),
    _required("added_at", Moment),
    Column("removed_at", Moment),
)

# Who is on duty, or has been.
shifts = Table(
    "shifts",
    metadata,
    Column("actor", Text, primary_key=True),
    _required("actor_name", Text),
    # They are on duty while this lies ahead.
    _required("ends_at", Moment),
    # Names the shift of the pager's schedule that last put them on duty.
    Column("scheduled_as", Text),
    # They went off duty before `ends_at` came by itself.
    _flag("left_early"),
)

tokens = Table(
    "tokens",
    metadata,
    _id(),
    _required("name", Text),
    _required("role", Text),
    _required("kind", Text),
    _required("digest", Text, unique=True),
    _required("created_at", Moment),
    Column("expires_at", Moment),
    Column("revoked_at", Moment),
    # When a session's holder last did something.
    Column("active_at", Moment),
)

# Append-only, held by a trigger. Never patient text.
audit = Table(
    "audit",
    metadata,
    _id(),
    _required("at", Moment, index=True),
    _required("actor", Text),
    _required("actor_name", Text),
    _required("action", Text),
    _required("subject", Text, index=True),
    _required("detail", JSON),
    Index("ix_audit_actor_name", "actor_name", "id"),
)

patients = Table(
    "patients",
    metadata,
    Column("patient_id", Text, primary_key=True),
    _required("risk_tier", Text),
    _required("updated_at", Moment),
)

# Retrained models, as zipped model folders, so that every replica can load them.
models = Table(
    "models",
    metadata,
    Column("version", Text, primary_key=True),
    _required("state", Text),
    _required("archive", LargeBinary),
    _required("report", JSON),
    _required("created_at", Moment),
    Column("promoted_at", Moment),
)

shadow_assessments = Table(
    "shadow_assessments",
    metadata,
    Column("model_version", Text, primary_key=True),
    Column("message_id", Id, ForeignKey("messages.id"), primary_key=True),
    _required("probability", Double),
    _required("decision", Text),
)
