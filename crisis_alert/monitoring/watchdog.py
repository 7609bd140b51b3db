"""Finds faults, and keeps the alarms in step with them."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from sqlalchemy import select

from crisis_alert.monitoring import canary, health
from crisis_alert.outbox import routes
from crisis_alert.outbox.deliveries import failing_routes, stalled_routes
from crisis_alert.outbox.routes import Route
from crisis_alert.people import duty
from crisis_alert.people.roles import Role
from crisis_alert.people.tokens import TokenKind
from crisis_alert.settings import Settings
from crisis_alert.store import periodic
from crisis_alert.store.database import Record, Transaction
from crisis_alert.store.schema import messages, tokens
from crisis_alert.store.values import Kind
from crisis_alert.triage import sources
from crisis_alert.triage.sources import LEAST_ZONE_ERROR, SWEEP_EVERY

_LOADING_GRACE = timedelta(minutes=5)
_EXPIRY_NOTICE = timedelta(days=7)
_FATAL = ("backlog", "canary", "escalation", "poll_failing", "listener_stale")
_RESTORE_OR_RETIRE = "restore its settings, or run `crisis-alert deliveries retire`"
Faults = Iterator[tuple[str, str]]


class Watchdog:
    def __init__(self, settings: Settings, source_names: list[str], started: datetime) -> None:
        self._settings = settings
        self._limits = settings.watchdog
        self._sources = source_names
        self._started = started
        self._running_for = timedelta(0)

    def check(self, tx: Transaction, *, at_once: bool = False) -> bool:
        """Update the alarms. Returns whether a crisis message would now reach a person."""
        self._started = min(self._started, tx.now)  # The clock may have been set back.
        self._running_for = timedelta.max if at_once else tx.now - self._started
        canary.send_if_due(tx, self._limits)
        checks = (self._feeds, _ingest_tokens, self._backlog, self._routes, self._team, self._processes, self._canary)
        faults = {name: detail for check in checks for name, detail in check(tx)}
        health.set_alarms(tx, faults)
        steps = routes.ladder(tx)
        cut_off = bool(steps) and all(f"undelivered:{step}" in faults for step in steps)
        return not cut_off and not any(name.startswith(_FATAL) for name in faults)

    def _may_raise(self, tx: Transaction, name: str, after: timedelta) -> bool:
        """Some faults are news only once every part has had its chance. A restart must not clear them, though."""
        return self._running_for > after or any(alarm.name == name for alarm in health.active_alarms(tx))

    def _feeds(self, tx: Transaction) -> Faults:
        stale = sources.stale_after(self._settings)
        for name in sources.unserved(tx, self._settings):
            if name not in self._sources:
                yield f"unpolled:{name}", f"No alerter polls the {name} source: {_RESTORE_OR_RETIRE}."
        rows = sources.states(tx, self._sources)
        for source in rows:
            # After downtime the cursor is old through no fault of the source, until a poll has had its chance.
            polls, sweeps = f"poll_failing:{source.name}", f"sweep_failing:{source.name}"
            if tx.now - source.cursor > stale and (source.error or self._may_raise(tx, polls, stale)):
                yield polls, f"Polls of the {source.name} source fail: {source.error or 'none has finished'}."
            if tx.now - source.swept_at > 3 * SWEEP_EVERY and self._may_raise(tx, sweeps, SWEEP_EVERY):
                yield sweeps, f"The hourly sweep of the {source.name} source fails."
            # Only a source whose times may lack a zone keeps `newest_at`.
            if source.newest_at and (hours := _zone_error(tx, source)):
                dated = f"about {abs(hours):.1f} hours in the {'future' if hours > 0 else 'past'}"
                yield f"time_zone:{source.name}", f"New rows are dated {dated}. Check SQL_SOURCE__TIMEZONE."
        quiet_since = health.last_message_at(tx) or min((source.floor for source in rows), default=None)
        if quiet_since is None:
            quiet_since = min(self._started, periodic.since(tx, "watching"))
        if tx.now - quiet_since > timedelta(minutes=self._limits.silent_minutes):
            yield "silent_feed", f"No message has arrived for over {self._limits.silent_minutes:g} minutes."

    def _backlog(self, tx: Transaction) -> Faults:
        if (waiting := health.backlog(tx)).seconds > self._limits.backlog_seconds:
            yield (
                "backlog",
                f"{waiting.count} message(s) wait to be assessed, the oldest for {waiting.seconds:.0f} s.",
            )

    def _routes(self, tx: Transaction) -> Faults:
        limit = self._settings.escalation.fall_over_seconds
        failing, unserved = failing_routes(tx), routes.unserved(tx, self._settings)
        stalled = stalled_routes(tx, timedelta(seconds=limit))
        for name, waiting in health.undelivered(tx).items():
            if name in unserved:
                if name == Route.CHAT_UPDATE:
                    continue  # It is configured with the chat route, whose alarm says it all.
                state = f"is served by no alerter: {_RESTORE_OR_RETIRE}"
            elif name in failing:
                state = f"is failing: {failing[name][1]}"
            elif name in stalled:
                state = f"has sent nothing for over {limit:g} s: {stalled[name]}"
            elif waiting.seconds > limit:
                state = f"is over {limit:g} s behind"
            else:
                continue
            yield f"undelivered:{name}", f"The {name} route {state}. {waiting.count} alert(s) wait on it."

    def _team(self, tx: Transaction) -> Faults:
        if duty.in_use(tx, self._settings) and not duty.on_duty(tx):
            yield "nobody_on_duty", "Nobody is on duty, so alerts mention the whole channel."
        for name, error in routes.broken_channels(tx).items():
            yield f"channel:{name}", f"The channel {name} {error}."

    def _processes(self, tx: Transaction) -> Faults:
        status = health.status(tx, self._settings)
        if degraded := _model_fault(tx, status):
            yield "model_degraded", degraded
        if status.failing_steps:
            yield "escalation", f"Escalation keeps failing at {', '.join(status.failing_steps)}. See the alerter's log."
        for way_in, code in status.refusing.items():
            mend = "The audit trail gives the reason." if code in ("401", "403") else "Its sender was told the reason."
            yield f"pushes_refused:{way_in}", f"Pushes to /v1/{way_in} keep being refused, with HTTP {code}. {mend}"
        stopped = health.listener_has_stopped(tx, status)
        if stopped and self._may_raise(tx, "listener_stale", timedelta(seconds=self._limits.stale_seconds)):
            yield "listener_stale", "No listener is running. Pushed messages and clicks are not being received."

    def _canary(self, tx: Transaction) -> Faults:
        if canary.has_failed(tx, self._limits):
            yield "canary", "The watchdog's made-up crisis message did not raise an alert."


def _model_fault(tx: Transaction, status: health.Status) -> str | None:
    """Loading has some time, which a restart does not renew, and in which the alarm stays as it was."""
    seen = periodic.recall(tx, "loading_seen")
    if not (status.loading and seen and tx.now - seen < _LOADING_GRACE):
        periodic.keep(tx, "loading", None)  # It has loaded, or no alerter has run for a while.
    in_time = status.loading and tx.now - periodic.since(tx, "loading") < _LOADING_GRACE
    periodic.keep(tx, "loading_seen", tx.now if status.loading else None)
    if in_time:
        return next((alarm.detail for alarm in health.active_alarms(tx) if alarm.name == "model_degraded"), None)
    return status.alarms.get("model_degraded")


def _ingest_tokens(tx: Transaction) -> Faults:
    """A name's newest token stands for its feed, so a replacement clears the alarm."""
    held = (tokens.c.role == Role.INGEST, tokens.c.kind == TokenKind.BEARER, tokens.c.revoked_at.is_(None))
    newest = {token.name: token for token in tx.execute(select(tokens).where(*held).order_by(tokens.c.id))}
    for name, token in newest.items():
        if token.expires_at is None:
            continue
        left, when = token.expires_at - tx.now, f"{token.expires_at:%Y-%m-%d %H:%M} UTC"
        mend = "Give its sender a new one of that name, or revoke it if it is no longer used."
        if left <= timedelta(0):
            yield f"token_expired:{name}", f"The ingest token {name} expired on {when}, so its pushes fail. {mend}"
        elif left < min(_EXPIRY_NOTICE, (token.expires_at - token.created_at) / 4):
            yield f"token_expiring:{name}", f"The ingest token {name} expires on {when}. {mend}"


def _zone_error(tx: Transaction, source: Record) -> float:
    """By how many hours the last three rows were all dated wrongly, if they were. One odd row proves nothing."""
    if source.lagging_rows >= 3:
        return float(-source.lag_seconds / 3600)
    if -(source.lag_seconds or 0) <= LEAST_ZONE_ERROR.total_seconds():
        return 0  # The source holds no row from the future, so any such message came another way.
    latest = select(messages.c.sent_at, messages.c.received_at).where(messages.c.kind == Kind.LIVE)
    leads = [
        row.sent_at - row.received_at for row in tx.execute(latest.order_by(messages.c.received_at.desc()).limit(3))
    ]
    return min(leads) / timedelta(hours=1) if len(leads) == 3 and min(leads) > LEAST_ZONE_ERROR else 0
