"""Posts and updates cards and thread replies. Each is drawn from the current state at the moment of sending."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from crisis_alert.detection.assessment import Urgency
from crisis_alert.integrations.http import Failure, SendError
from crisis_alert.integrations.slack.cards import Card
from crisis_alert.integrations.slack.client import UNEDITABLE, Json, Slack
from crisis_alert.integrations.slack.thread_posts import MOST_FOLDED, Burst, FurtherMessages
from crisis_alert.integrations.slack.users import Mentions
from crisis_alert.outbox import cards, deliveries, events
from crisis_alert.outbox.cards import Place
from crisis_alert.outbox.deliveries import Delivery, Event, Rank
from crisis_alert.outbox.events import Notice
from crisis_alert.outbox.routes import Route
from crisis_alert.outbox.sender import NOTHING_TO_SEND, TEST_ALERT, Sender, Sent
from crisis_alert.people import audit
from crisis_alert.people.actor import SYSTEM
from crisis_alert.settings import Settings
from crisis_alert.store.database import Database, Transaction
from crisis_alert.triage import case_record, cases, conversations, routing
from crisis_alert.triage.conversations import StoredTurn
from crisis_alert.triage.views import CaseView, alert_view, case_view

Post = Card | Burst | FurtherMessages

_EVENT_TYPE = "crisis_alert_card"
_LEAST_BURST = 10
"""While fewer of a case's alerts wait to be posted, each gets a card of its own."""


class _Found(NamedTuple):
    place: Place | None = None
    folded: set[str] | None = None
    """The deliveries that share the post."""
    unsure: bool = False


def _attempts(slack: Slack, channel: str, thread_ts: str | None, key: str, since: float) -> Iterator[_Found]:
    """The posts that Slack holds for one delivery."""
    arguments = {"channel": channel, "oldest": f"{since - 300:.6f}", "include_all_metadata": "true", "limit": 200}
    # Another card may have started the thread since an attempt that went to the channel itself.
    places = [("conversations.replies", thread_ts)] if thread_ts else []
    for method, ts in [*places, ("conversations.history", None)]:
        for message in slack.pages(method, "messages", most=10, ts=ts, **arguments):
            ours = message.get("metadata", {}).get("event_payload", {})
            if ours.get("delivery") == key:
                yield _Found(
                    Place(slack.channel_id(channel), message["ts"], ts), set(ours.get("folded", "").split(","))
                )


@dataclass
class CardPoster:
    db: Database
    settings: Settings
    slack: Slack
    channel: str

    def send(self, delivery: Delivery) -> Sent:
        show_text = self.slack.may_show_text(self.channel)
        with self.db.read() as tx:
            case = case_view(tx, delivery.case_id or 0)
            thread = cards.thread_of(tx, case.id, self.channel)
        found, folded_before, unsure = self._find(delivery, thread) if delivery.in_doubt else _Found()
        with self.db.read() as tx:
            folded = _to_fold(tx, delivery, folded_before) if thread else []
            post = self._draw(tx, case, [delivery, *folded], found.thread_ts is None if found else thread is None)
        also = [other.id for other in folded]
        if isinstance(post, FurtherMessages) and thread is None:
            if case.resolved_at:
                return NOTHING_TO_SEND
            raise SendError("no_thread_yet", Failure.RETRY)
        answered = post.alerts and not any(alert.waiting_since for alert in post.alerts)
        if delivery.route == Route.CHAT_ESCALATION and answered:
            return Sent(also=also)
        # The key, since an id recurs after a restore, or in another database that posts to this channel.
        metadata = {"delivery": delivery.key, "folded": ",".join(map(str, also))}
        place = found or self._post(post, bool(show_text), thread, metadata)

        def record(tx: Transaction) -> None:
            # A card found in the history may be out of date, and one whose channel could not be checked lacks its text.
            self._record(delivery, case, post, place, tx, redraw=bool(found) or show_text is None)
            if unsure:
                cards.queue_search_for_twin(tx, place, delivery)

        return Sent(record, also)

    def _draw(self, tx: Transaction, case: CaseView, batch: list[Delivery], heads_thread: bool) -> Post:
        if batch[0].event == Event.MESSAGE_ADDED:
            return _draw_further(tx, self.settings, case.id, [it.payload["message"] for it in batch])
        post = _draw_alerts(tx, self.settings, list({it.alert_id or 0 for it in batch}), heads_thread=heads_thread)
        if isinstance(post, Card) and heads_thread and post.alert.waiting_since:
            if batch[0].route == Route.CHAT_ESCALATION:
                return replace(post, ping="<!channel>" if _imminent(post) else "")
            rule = routing.rule_for(tx, self.settings, case.id)
            return replace(post, ping=Mentions(tx, self.settings).for_first_card(rule, imminent=_imminent(post)))
        return post

    def _post(self, post: Post, show_text: bool, thread: Place | None, metadata: Json) -> Place:
        """If Slack refuses the content, try again at once with less of it, and last outside the thread."""
        thread_ts = thread.ts if thread else None
        extras: Json = {"metadata": {"event_type": _EVENT_TYPE, "event_payload": metadata}, "thread_ts": thread_ts}
        alone = replace(post, heads_thread=True) if isinstance(post, Card) else post
        attempts = (post.message(show_text) | extras, post.message(False) | extras, alone.message(show_text))
        for message in (*attempts, bare := post.bare_message()):
            try:
                answer = self.slack.post(self.channel, **message)
                break
            except SendError as error:
                if error.failure != Failure.REFUSED or message is bare:
                    raise
        # Only a card can head a thread, wherever the post ended up.
        return Place(answer["channel"], answer["ts"], message.get("thread_ts") if isinstance(post, Card) else thread_ts)

    def _find(self, delivery: Delivery, thread: Place | None) -> _Found:
        """An earlier attempt that Slack stored."""
        thread_ts = thread.ts if thread else None
        try:
            return next(
                _attempts(self.slack, self.channel, thread_ts, delivery.key, delivery.created_at.timestamp()), _Found()
            )
        except SendError:
            return _Found(unsure=True)

    def _record(
        self, delivery: Delivery, drawn: CaseView, post: Post, place: Place, tx: Transaction, *, redraw: bool
    ) -> None:
        cases.lock_patients(tx, drawn.patient_id)
        cards.record_post(tx, self.channel, place, drawn.id, [alert.id for alert in post.alerts], post.quotes)
        case = case_view(tx, drawn.id)
        notice = self._notice(tx, delivery, post, case) if place.thread_ts else None
        if notice:
            rank = Rank.IMMINENT if notice == Notice.IMMINENT else Rank.ALERT
            events.notify(tx, case.id, notice, rank, route=Route(delivery.route))
        if delivery.route == Route.CHAT and (notice or not place.thread_ts):
            cases.note_notified(tx, [case.id])
        # A change made while the post was under way found no card to update.
        if redraw or (post.alerts and case.version != drawn.version):
            cards.redraw_post(tx, place)

    def _notice(self, tx: Transaction, delivery: Delivery, post: Post, case: CaseView) -> Notice | None:
        """A card in a thread is easily missed, so a ping follows it, but not too often."""
        quiet = timedelta(seconds=self.settings.escalation.quiet_seconds)
        due = delivery.route == Route.CHAT and (case.notified_at is None or tx.now - case.notified_at >= quiet)
        if any(alert.waiting_since for alert in post.alerts) and (due or _is_first_imminent(delivery)):
            return Notice.IMMINENT if _imminent(post) else Notice.FURTHER
        return None


def _to_fold(tx: Transaction, delivery: Delivery, folded_before: set[str] | None) -> list[Delivery]:
    """The other deliveries that share this one's post."""
    if folded_before is not None:
        return [it for it in deliveries.companions(tx, delivery, None) if str(it.id) in folded_before]
    others = [] if _is_first_imminent(delivery) else deliveries.companions(tx, delivery, MOST_FOLDED - 1)
    return others if delivery.event == Event.MESSAGE_ADDED or len(others) + 1 >= _LEAST_BURST else []


def _is_first_imminent(delivery: Delivery) -> bool:
    return delivery.priority in (Rank.IMMINENT, Rank.IMMINENT_BACKLOG)


def _imminent(post: Post) -> bool:
    return any(alert.urgency == Urgency.IMMINENT for alert in post.alerts)


@dataclass
class CardUpdater(Sender):
    db: Database
    settings: Settings
    slack: Slack

    def send(self, delivery: Delivery) -> Sent:
        with self.db.read() as tx:
            # Each update draws the current state, so only the last that waits need go.
            if deliveries.any_waiting(tx, delivery.route, delivery.lane, after=delivery.id):
                return NOTHING_TO_SEND
            place = cards.place_of(tx, delivery.payload["card"])
            in_use = any(place.channel_id == cards.channel_id_of(tx, name) for name in self.settings.card_channels)
            post, patient_id = self._draw(tx, place), case_view(tx, delivery.case_id or 0).patient_id
        if searched := delivery.payload.get("twin"):
            return self._search_for_twins(place, searched["key"], searched["since"])
        show_text = in_use and self.slack.may_show_text(place.channel_id)
        for with_text in (bool(show_text), False):
            try:
                self.slack.write("chat.update", channel=place.channel_id, ts=place.ts, **post.message(with_text))
            except SendError as error:
                if error.code == "not_in_channel" and in_use:
                    # The app will be invited back, and the card must then be right.
                    raise SendError(error.code, Failure.RETRY) from None
                if error.code in UNEDITABLE:
                    return Sent(partial(_record_loss, delivery, place, error.code))
                if error.failure != Failure.REFUSED:
                    raise
            else:
                if show_text is None:
                    raise SendError("channel_unchecked", Failure.RETRY)
                return Sent(partial(_record_update, patient_id, place, post))
        # Slack takes no form of it. Reminders and the web queue still show the case.
        return NOTHING_TO_SEND

    def _search_for_twins(self, place: Place, key: str, since: float) -> Sent:
        try:
            found = list(_attempts(self.slack, place.channel_id, place.thread_ts, key, since))
        except SendError as error:
            if error.failure not in (Failure.DEAD, Failure.REFUSED):
                raise
            return NOTHING_TO_SEND

        def record(tx: Transaction) -> None:
            for twin in filter(None, (each.place for each in found)):
                cards.record_twin(tx, place, twin)

        return Sent(record)

    def _draw(self, tx: Transaction, place: Place) -> Post:
        rows = cards.posted_at(tx, place)
        if rows[0].alert_id is None:
            return FurtherMessages(rows[0].case_id, conversations.turns_with_edits(tx, rows[0].quotes), self.settings)
        return _draw_alerts(tx, self.settings, list({row.alert_id for row in rows}), heads_thread=not place.thread_ts)

    def send_test(self) -> str:
        posted = self.slack.post(self.slack.settings.channel, text="TEST of editing a post…")
        self.slack.write("chat.update", channel=posted["channel"], ts=posted["ts"], text=f"{TEST_ALERT} Edits work.")
        return f"an edited post in {self.slack.settings.channel}"


def _record_loss(delivery: Delivery, place: Place, cause: str, tx: Transaction) -> None:
    cards.record_loss(tx, place)
    if delivery.priority == Rank.ERASURE and cause != "message_not_found":
        where = {"channel": place.channel_id, "ts": place.ts, "cause": cause}
        audit.record(tx, SYSTEM, "text.left_in_slack", f"case:{delivery.case_id}", **where)


def _record_update(patient_id: str, place: Place, post: Post, tx: Transaction) -> None:
    cases.lock_patients(tx, patient_id)
    cards.record_update(tx, place, post.quotes)


def _draw_alerts(tx: Transaction, settings: Settings, alert_ids: Sequence[int], *, heads_thread: bool) -> Card | Burst:
    alerts = [alert_view(tx, alert_id) for alert_id in sorted(alert_ids)]
    if len(alerts) > 1:
        return Burst(alerts, _questions(tx, [alert.message_row for alert in alerts if not alert.erased_at]), settings)
    earlier = conversations.turns_to_show(tx, [row := alerts[0].message_row])[row]
    if heads_thread:
        case_id, patient_id = alerts[0].case_id, alerts[0].patient_id
        notes, attempts = case_record.notes(tx, case_id, patient_id), case_record.contact_attempts(tx, case_id)
        # A resolved case's card must not gain what the patient has sent since.
        contact = None if alerts[0].outcome else case_record.contact_details(tx, patient_id)
        return Card(alerts[0], settings, heads_thread, earlier.turns, notes, attempts, contact)
    # The thread holds what the patient wrote before, unless it is part of what raised this alert.
    return Card(alerts[0], settings, heads_thread, earlier.in_context()[-3:])


def _draw_further(tx: Transaction, settings: Settings, case_id: int, message_ids: Sequence[int]) -> FurtherMessages:
    questions = (turn.message_row for turn in _questions(tx, message_ids).values())
    return FurtherMessages(case_id, conversations.turns_with_edits(tx, {*message_ids, *questions}), settings)


def _questions(tx: Transaction, message_ids: Sequence[int]) -> dict[int, StoredTurn]:
    """The staff turn that each message answers, if there is one."""
    before = conversations.turns_to_show(tx, message_ids)
    return {row: turn for row, earlier in before.items() for turn in earlier.in_context()[-1:] if turn.from_staff}
