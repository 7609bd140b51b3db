"""Pages through PagerDuty's Events API, version 2. A page never holds patient text or a patient's id."""

import uuid
from dataclasses import dataclass

import httpx

from crisis_alert.detection.assessment import Urgency
from crisis_alert.integrations.http import Failure, SendError, request
from crisis_alert.monitoring import health
from crisis_alert.outbox import incidents
from crisis_alert.outbox.deliveries import Delivery, Event
from crisis_alert.outbox.sender import NOTHING_TO_SEND, TEST_ALERT, Sender, Sent
from crisis_alert.settings import PagerDutySettings, Settings
from crisis_alert.store.database import Database

ROUTING_KEY_LENGTH = 32


class PagerDuty:
    def __init__(self, settings: PagerDutySettings) -> None:
        self._settings = settings
        self._http = httpx.Client(timeout=10)

    def trigger(self, key: str, summary: str, link: str | None = None) -> None:
        payload = {"summary": summary[:1024], "source": "crisis-alert", "severity": "critical"}
        self._send("trigger", key, payload=payload, links=[{"href": link, "text": "Open"}] if link else [])

    def resolve(self, key: str) -> None:
        self._send("resolve", key)

    def _send(self, action: str, key: str, **more: object) -> None:
        routing_key = self._settings.routing_key.get_secret_value()
        event = {
            "routing_key": routing_key,
            "event_action": action,
            "dedup_key": f"crisis-alert:{key}",
            **more,
        }
        try:
            answer = request(self._http, "POST", self._settings.url, json=event)
        except SendError as error:
            if error.status == 400:  # Our events are well formed, so the routing key is not.
                raise SendError(error.code, Failure.DEAD) from None
            raise
        if "html" in answer.headers.get("Content-Type", ""):
            raise SendError("a web page answered in place of the pager", Failure.RETRY)


@dataclass
class PagerRoute(Sender):
    db: Database
    settings: Settings
    pager: PagerDuty

    def send(self, delivery: Delivery) -> Sent:
        # Each goes by the current state, so that a late retry cannot undo a newer event.
        key = delivery.payload.get("incident")
        return self._incident(delivery, key) if key else self._alarm(delivery)

    def send_test(self) -> str:
        self.pager.trigger(f"test:{uuid.uuid4().hex}", TEST_ALERT)
        return "an incident in PagerDuty, which you resolve there"

    def _incident(self, delivery: Delivery, key: str) -> Sent:
        if delivery.event == Event.ALERT_ACKNOWLEDGED:
            self.pager.resolve(key)
            return Sent()
        with self.db.read() as tx:
            incident = incidents.find_open(tx, key)
        if incident is None:
            return NOTHING_TO_SEND
        kind = "An IMMINENT crisis alert" if incident.urgency == Urgency.IMMINENT else "A crisis alert"
        summary = f"{kind} needs a specialist: case {incident.case_id}"
        self.pager.trigger(key, summary, self.settings.page_link(f"/cases/{incident.case_id}"))
        return Sent()

    def _alarm(self, delivery: Delivery) -> Sent:
        with self.db.read() as tx:
            alarm = health.alarm(tx, delivery.payload["alarm"])
        if delivery.event == Event.ALARM_CLEARED:
            self.pager.resolve(f"alarm:{alarm.id}")
        elif alarm.cleared_at is None:
            self.pager.trigger(f"alarm:{alarm.id}", alarm.detail, self.settings.page_link("/health"))
        else:
            return NOTHING_TO_SEND
        return Sent()
