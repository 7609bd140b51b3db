"""Checks a set-up from end to end, and says how to mend each fault. Unless asked, it posts nothing and pages nobody."""

import asyncio
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from itertools import chain, islice

import httpx

from app.wiring import open_database
from crisis_alert.detection.assessment import Decision, Pipeline
from crisis_alert.detection.detector import Detector
from crisis_alert.errors import describe
from crisis_alert.integrations.configured import configured_routes, configured_sources
from crisis_alert.integrations.fhir.source import FhirFormsSource
from crisis_alert.integrations.http import SendError, request
from crisis_alert.integrations.oidc import CALLBACK_PATH, Provider
from crisis_alert.integrations.pagerduty.events import ROUTING_KEY_LENGTH
from crisis_alert.integrations.pagerduty.schedules import on_call
from crisis_alert.integrations.slack.client import Slack, is_confidential
from crisis_alert.integrations.source import pages
from crisis_alert.monitoring import canary, health, inbox
from crisis_alert.people import directory, tokens
from crisis_alert.retraining import registry
from crisis_alert.retraining.loading import loader, stored_loader
from crisis_alert.settings import Settings
from crisis_alert.store import soundness
from crisis_alert.store.database import Database, Transaction, utc_now
from crisis_alert.triage.incoming import Message, mark_staff

_PREVIEW_SAMPLE = 1000
_MOST_READ = 50_000
_MOST_SENDERS = 20
_EXPIRY_NOTICE = timedelta(days=14)
_SLACK_MENDS = {
    "invalid_auth": "Copy the bot token (xoxb-…) from the app's OAuth page into SLACK__BOT_TOKEN.",
    "channel_not_found": "Check the channel's id, and invite the app to the channel.",
    "missing_scope": "Update the app from `crisis-alert slack manifest`, and install it again.",
}


class Result(StrEnum):
    OK = "ok"
    NOTE = "note"
    FAIL = "FAIL"


@dataclass(frozen=True, slots=True)
class Finding:
    result: Result
    text: str
    mend: str = ""


Findings = Iterator[Finding]


class Doctor:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._load = loader(settings)
        self._detector: Detector | None = None
        self._stored: list[str] = []
        self._polled: list[Message] = []
        self._senders: Counter[tuple[str | None, bool]] = Counter()

    def examine(self, *, send_test: bool = False) -> Iterator[tuple[str, Finding]]:
        checks: list[tuple[str, Callable[[], Findings], str]] = [
            ("database", self._database, "Check DATABASE_URL, and that the server is running."),
            ("model", self._model, "Allow downloads from huggingface.co, or set ENCODER_DIR, or PIPELINE=lasso."),
            ("sources", self._sources, "Check the source's settings."),
            ("senders", self._who_writes, ""),
            ("public URL", self._public_url, "Start the listener, and point PUBLIC_URL at it through your proxy."),
            ("Slack", self._slack, "Check the SLACK__ settings and the network."),
            ("duty", self._schedules, "Check PAGERDUTY__API_KEY and PAGERDUTY__SCHEDULES."),
            ("sign-on", self._sign_on, "Check OIDC__ISSUER and the network."),
            ("safety net", self._safety_net, ""),
            ("volume", self._volume, ""),
            *([("test alert", self._test_routes, "")] if send_test else []),
        ]
        for subject, check, mend in checks:
            try:
                yield from ((subject, finding) for finding in check())
            except Exception as error:
                yield subject, _failure(error, mend)

    def _database(self) -> Findings:
        with open_database(self._settings) as db, db.read() as tx:
            if fault := _database_fault(db, tx):
                yield fault
                return
            yield Finding(Result.OK, f"{db.url.get_backend_name()}, at the current schema")
            if not db.postgres:
                yield Finding(Result.NOTE, "SQLite lives on one machine", "Use PostgreSQL in production.")
            status = health.status(tx, self._settings)
            # Before the first start there is no alerter to be missed, and just after it the model is still loading.
            unstarted = not (any(status.running.values()) or health.backlog(tx).count)
            for name, detail in status.alarms.items():
                starting = (name == "alerter_stale" and unstarted) or (name == "model_degraded" and status.loading)
                yield Finding(Result.NOTE if starting else Result.FAIL, f"alarm {name}: {detail}")
            for token in tokens.in_use(tx):
                if token.expires_at and token.expires_at - tx.now < _EXPIRY_NOTICE:
                    ending = f"the {token.role} token {token.name} expires on {token.expires_at:%Y-%m-%d}"
                    yield Finding(Result.NOTE, ending, "Replace it with `token create`.")
            self._stored = inbox.last_days_texts(tx, _MOST_READ)
            self._senders = inbox.last_weeks_senders(tx)
            if promoted := registry.in_state(tx, registry.State.LIVE):
                self._load = stored_loader(self._settings, registry.archive(tx, promoted.version), lambda: None)

    def _model(self) -> Findings:
        self._detector = self._load(Pipeline(self._settings.pipeline))
        if self._detector.assess(canary.TEXT).decision == Decision.ALERT:
            yield Finding(Result.OK, f"{self._detector.pipeline}, {self._detector.model_version}")
        else:
            yield Finding(Result.FAIL, "a plain crisis raises no alert", "Check MODEL_DIR and COST_RATIO.")

    def _sources(self) -> Findings:
        sources = configured_sources(self._settings)
        if not sources:
            yield Finding(Result.NOTE, "none is polled, so only pushed messages arrive")
        for source in sources:
            now = utc_now()
            try:
                read = pages(source, now - timedelta(days=1), threading.Event())
                turns = mark_staff(islice(chain.from_iterable(read), _MOST_READ), self._settings.staff_senders)
            except Exception as error:
                yield Finding(Result.FAIL, f"{source.name}: {describe(error)}", "Check its address, login and query.")
                continue
            self._senders |= Counter((turn.sender, turn.from_staff) for turn in turns)
            self._polled += (found := [turn for turn in turns if not turn.from_staff])
            yield Finding(Result.OK, f"{source.name}: {len(found)} from patients in the last day")
            for kind in source.refused if isinstance(source, FhirFormsSource) else ():
                mend = "Grant it, then set FHIR__QUESTIONNAIRES=true."
                yield Finding(Result.NOTE, f"the server does not let us search {kind}, so those forms go unread", mend)
            newest = max((message.sent_at for message in found if message.sent_at), default=None)
            if newest and abs(hours := (now - newest) / timedelta(hours=1)) > 0.5:
                when = f"{abs(hours):.1f} hours {'old' if hours > 0 else 'in the future'}"
                yield Finding(Result.NOTE, f"its newest is {when}", "If that is wrong, so is the time zone setting.")

    def _who_writes(self) -> Findings:
        for staff, role in ((False, "assessed as patients"), (True, "kept as staff")):
            theirs = [(sender, count) for (sender, side), count in self._senders.most_common() if side == staff]
            if listed := ", ".join(f"{sender or '(none)'!r} ({count})" for sender, count in theirs[:_MOST_SENDERS]):
                yield Finding(Result.OK, f"{role}: {listed}", "" if staff else "Add staff to EXTRA_STAFF_SENDERS.")

    def _test_routes(self) -> Findings:
        with open_database(self._settings) as db:
            for route, sender in configured_routes(db, self._settings).items():
                try:
                    yield Finding(Result.OK, f"{route}: look for {sender.send_test()}")
                except SendError as error:
                    yield _failure(error, "Check the route's settings.", f"{route}: ")

    def _public_url(self) -> Findings:
        url, slack = self._settings.public_url, self._settings.slack
        if url:
            with httpx.Client(timeout=10) as client:
                request(client, "GET", f"{url.rstrip('/')}/healthz")
            yield Finding(Result.OK, "the listener answers there")
            if not url.startswith("https:"):
                yield Finding(Result.NOTE, "it is not HTTPS", "Put a TLS proxy in front: patient text passes here.")
        elif slack and not slack.app_token:
            yield Finding(Result.FAIL, "Slack has no way to send clicks", "Set PUBLIC_URL or SLACK__APP_TOKEN.")
        else:
            yield Finding(Result.NOTE, "none is set", "Set PAGE_URL, so that cards can link to the web queue.")

    def _slack(self) -> Findings:
        if (settings := self._settings.slack) is None:
            yield Finding(Result.FAIL, "not connected: alerts reach only the web queue", "See docs/slack.md.")
            return
        slack = Slack(settings)
        yield Finding(Result.OK, f"signed in to {slack.read('auth.test').get('team')}")
        if settings.app_token:
            as_app = Slack(settings.model_copy(update={"bot_token": settings.app_token}))
            yield _attempt("Socket Mode", lambda: as_app.read("apps.connections.open"), "Check SLACK__APP_TOKEN.")
        elif not settings.signing_secret:
            yield Finding(Result.FAIL, "clicks cannot be checked", "Set SLACK__SIGNING_SECRET or SLACK__APP_TOKEN.")
        for channel in self._settings.card_channels:
            yield from _channel(slack, channel)

    def _schedules(self) -> Findings:
        if (pager := self._settings.pagerduty) and pager.schedules:
            emails = on_call(pager)
            yield Finding(Result.OK if emails else Result.NOTE, f"{len(emails)} on call in PagerDuty")
            with open_database(self._settings) as db, db.read() as tx:
                for email in (email for email in emails if not directory.find(tx, email=email)):
                    yield Finding(Result.FAIL, f"{email} is on call but unknown", "Add them with `people add`.")

    def _sign_on(self) -> Findings:
        if self._settings.oidc:
            asyncio.run(Provider(self._settings.oidc).check())
            yield Finding(Result.OK, "the provider answers, with its signing keys")
            if callback := self._settings.page_link(CALLBACK_PATH):
                yield Finding(Result.NOTE, f"it must allow the redirect to {callback}", "Sign in once to prove it.")
            else:
                yield Finding(Result.NOTE, "the redirect goes to whichever address was visited", "Set PAGE_URL.")

    def _safety_net(self) -> Findings:
        if self._settings.watchdog.heartbeat_url:
            yield Finding(Result.OK, "a heartbeat is set")
        else:
            mend = "Set WATCHDOG__HEARTBEAT_URL to a service that pages when the beats stop."
            yield Finding(Result.FAIL, "no heartbeat: nobody would learn that everything had stopped", mend)
        if self._settings.pagerduty or self._settings.webhook:
            yield Finding(Result.OK, "there is a route besides Slack")
            if not self._settings.pagerduty:
                gap = "a webhook gets no alarms, and Slack's Do Not Disturb silences mentions"
                yield Finding(Result.NOTE, gap, "Watch /metrics, or set a pager.")
            elif len(self._settings.pagerduty.routing_key.get_secret_value()) != ROUTING_KEY_LENGTH:
                mend = "Copy the Integration Key of an Events API v2 integration into PAGERDUTY__ROUTING_KEY."
                yield Finding(Result.FAIL, f"a PagerDuty routing key has {ROUTING_KEY_LENGTH} characters", mend)
        else:
            mend = "Set PAGERDUTY__ROUTING_KEY, or WEBHOOK__URL to a system that reaches a person."
            yield Finding(Result.FAIL, "no route besides Slack: its outage would be yours", mend)

    def _volume(self) -> Findings:
        texts = max([message.text for message in self._polled if not message.form], self._stored, key=len)
        if not (texts and self._detector):
            yield Finding(Result.NOTE, "no preview without a model and a message from the last day")
            return
        sample = texts[:: -(-len(texts) // _PREVIEW_SAMPLE)]
        decisions = [result.decision for result in self._detector.assess_many(sample)]
        alerts, reviews = (
            decisions.count(kind) * len(texts) / len(sample) for kind in (Decision.ALERT, Decision.REVIEW)
        )
        preview = f"about {alerts:.0f} alert(s) and {reviews:.0f} for review a day"
        yield Finding(Result.OK, f"{preview}, judged on {len(sample)} of the last day's {len(texts)} messages")


def _database_fault(db: Database, tx: Transaction) -> Finding | None:
    if soundness.is_damaged(tx):
        return Finding(Result.FAIL, "the file is damaged", "Restore a backup, as docs/operating.md shows.")
    if closed := soundness.closed_tables(tx):
        return Finding(
            Result.FAIL, f"this role cannot use {', '.join(closed)}", "Repeat the grants in docs/operating.md."
        )
    if not db.can_write(tx):
        return Finding(Result.FAIL, "it takes no writes", "Point DATABASE_URL at the primary, or free some disk.")
    return None


def _failure(error: Exception, mend: str, subject: str = "") -> Finding:
    known = _SLACK_MENDS.get(error.code) if isinstance(error, SendError) else None
    return Finding(Result.FAIL, f"{subject}{describe(error)}", known or mend)


def _channel(slack: Slack, name: str) -> Findings:
    channel = slack.read("conversations.info", channel=name).get("channel", {})
    if channel.get("is_archived"):
        yield Finding(Result.FAIL, f"{name} is archived", "Unarchive it, or choose another channel.")
    elif channel.get("is_member") is False:
        yield Finding(Result.FAIL, f"the app is not in {name}", "Type /invite @crisis-alert in the channel.")
    elif slack.settings.message_text == "full" and not is_confidential(channel):
        yield Finding(Result.FAIL, f"{name} is public or shared, so cards there hold no text", "Make it private.")
    else:
        yield Finding(Result.OK, f"{name} can take cards")
    yield _attempt("reading its history", lambda: slack.read("conversations.history", channel=name, limit=1))
    yield _attempt("listing its members", lambda: slack.read("conversations.members", channel=name, limit=1))


def _attempt(what: str, call: Callable[[], object], mend: str = _SLACK_MENDS["missing_scope"]) -> Finding:
    try:
        call()
    except SendError as error:
        return Finding(Result.FAIL, f"{what}: {error}", mend)
    return Finding(Result.OK, f"{what} works")
