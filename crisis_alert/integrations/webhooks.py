"""Tells the integrator's endpoint about alerts and cases, in events signed as Standard Webhooks."""

import json
import uuid
from collections.abc import Mapping
from datetime import UTC, datetime

import httpx
from standardwebhooks import Webhook

from crisis_alert.integrations.http import request
from crisis_alert.outbox import replays
from crisis_alert.outbox.deliveries import Delivery
from crisis_alert.outbox.sender import TEST_ALERT, Sender, Sent
from crisis_alert.settings import Settings, WebhookSettings
from crisis_alert.store.database import Database
from crisis_alert.triage.incoming import digest
from crisis_alert.triage.views import alert_view, case_view

# Each field is named, so that a new column cannot leave the clinic by accident.
_EVENT = ("label", "labelled_by", "step", "outcome")
_CASE = ("id", "patient_id", "state", "urgency", "owner_name", "outcome", "version", "opened_at", "resolved_at")
_ALERT = (
    *("id", "message_id", "system", "patient_id", "origin", "urgency", "category", "probability", "label"),
    *("sent_at", "created_at"),
)
_PATIENT_TEXT = ("text", "reasons", "contact")


class WebhookRoute(Sender):
    def __init__(self, db: Database, settings: Settings, webhook: WebhookSettings) -> None:
        self._db, self._settings, self._url = db, settings, webhook.url
        self._alert_fields = _ALERT + (_PATIENT_TEXT if webhook.message_text == "full" else ())
        secrets = filter(None, (webhook.secret, webhook.previous_secret))
        self._signers = [Webhook(secret.get_secret_value()) for secret in secrets]
        self._http = httpx.Client(timeout=webhook.timeout_seconds)

    def send_test(self) -> str:
        event = {"type": "test", "timestamp": datetime.now(UTC), "data": {"text": TEST_ALERT}}
        self._post(f"msg_{uuid.uuid4().hex}", event)
        return "an event of type `test` at the endpoint"

    def send(self, delivery: Delivery) -> Sent:
        data = {name: delivery.payload[name] for name in _EVENT if name in delivery.payload}
        with self._db.read() as tx:
            first = replays.original(tx, delivery)
            case = case_view(tx, delivery.case_id or 0)
            alert = alert_view(tx, delivery.alert_id) if delivery.alert_id else None
        link = self._settings.page_link(f"/cases/{case.id}")
        data["case"] = {name: getattr(case, name) for name in _CASE} | {"url": link}
        if alert:
            data["alert"] = {name: getattr(alert, name) for name in self._alert_fields}
        # The time keeps ids apart when two databases send to one endpoint.
        event_id = f"msg_{digest(f'{first.key} {first.created_at.isoformat()}')}"
        self._post(event_id, {"type": delivery.event, "timestamp": first.created_at, "data": data})
        return Sent()

    def _post(self, event_id: str, event: Mapping[str, object]) -> None:
        body, now = json.dumps(event, default=datetime.isoformat), datetime.now(UTC)
        headers = {
            "Content-Type": "application/json",
            "webhook-id": event_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(signer.sign(event_id, now, body) for signer in self._signers),
        }
        request(self._http, "POST", self._url, content=body, headers=headers)
