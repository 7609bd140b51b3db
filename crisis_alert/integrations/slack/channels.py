"""Everything that a chat route posts in its Slack channels: cards, notices, reminders, digests and alarms."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

from crisis_alert.integrations.http import Failure, SendError
from crisis_alert.integrations.slack.blocks import alarm_text, escape, link
from crisis_alert.integrations.slack.card_senders import CardPoster
from crisis_alert.integrations.slack.channel_checks import NO_POSTS, check_channels
from crisis_alert.integrations.slack.client import Json, Slack
from crisis_alert.integrations.slack.lists import card_link, case_list
from crisis_alert.integrations.slack.users import Mentions
from crisis_alert.monitoring import health
from crisis_alert.outbox import cards, events, routes
from crisis_alert.outbox.deliveries import Delivery, Event, Rank
from crisis_alert.outbox.events import Notice
from crisis_alert.outbox.routes import Route
from crisis_alert.outbox.sender import NOTHING_TO_SEND, TEST_ALERT, Sender, Sent
from crisis_alert.people.actor import Actor
from crisis_alert.settings import Settings
from crisis_alert.store.database import Database, Record, Transaction
from crisis_alert.triage import cases, escalation, routing
from crisis_alert.triage.views import case_view

_NOTICES = {
    Notice.IMMINENT: "Case {id} has a new IMMINENT alert. Read it, and acknowledge it.",
    Notice.FURTHER: "Case {id} has a further alert in its thread.",
    Notice.EDITED: "A message in case {id} was edited, or reads differently now. Read its card again, and answer it.",
    Notice.HANDED_OVER: "Case {id} was handed over to {owner}. Acknowledge it on its card.",
    Notice.RELEASED: "Case {id} was released and needs an owner.",
    Notice.CORRECTED: "{by} corrected a dismissal, so case {id} has an alert to read and acknowledge.",
    Notice.TAKEN_OVER: "Case {id} is no longer yours: {by} took it, handed it over or released it.",
    Notice.IDLE: "Case {id} is imminent, and nothing has been recorded on it lately. Add to it, or acknowledge it.",
    Notice.FOLLOW_UP_DUE: "The follow-up on case {id} is due. It escalates until you add to it, or acknowledge it.",
    Notice.CLOSED: "{by} resolved your case {id}. Reopen it if it still needs work.",
}


@dataclass
class SlackChannels(Sender):
    """The first of `channels` is the default. Routing rules choose among the others."""

    db: Database
    settings: Settings
    slack: Slack
    channels: Sequence[str] = field()

    def send(self, delivery: Delivery) -> Sent:
        match delivery.event:
            case Event.ALERT_CREATED | Event.MESSAGE_ADDED:
                return self._card(delivery)
            case Event.NOTICE:
                return self._notice(delivery)
            case Event.REMINDER | Event.OUTCOME_REMINDER:
                return self._reminders(delivery)
            case Event.DIGEST:
                return self._digest()
            case Event.CANARY:
                return check_channels(self.slack, self.channels)
            case _:
                return self._alarm(delivery)

    def send_test(self) -> str:
        for channel in self.channels:
            self.slack.post(channel, text=TEST_ALERT)
        return f"a post in {', '.join(self.channels)}"

    def _channel_of(self, tx: Transaction, route: Route, case_id: int, *, leads: bool = False) -> str:
        """A case stays in its thread, unless an alert that leads it belongs in another channel."""
        if len(self.channels) == 1:
            return self.channels[0]
        threads, rule = cards.channels_of(tx, case_id, route), routing.rule_for(tx, self.settings, case_id)
        wanted = [rule.channel] if rule and rule.channel else []
        return [*(wanted + threads if leads else threads + wanted), self.channels[0]][0]

    def _or_in_default(self, channel: str, case_ids: list[int], send: Callable[[str], Sent]) -> Sent:
        try:
            return send(channel)
        except SendError as error:
            if error.failure != Failure.DEAD or channel == self.channels[0]:
                raise
            with self.db.begin() as tx:
                routes.note_channel(tx, channel, NO_POSTS.format(error.code))
                for case_id in case_ids:
                    cards.record_broken_channel(tx, channel, case_id)
        return send(self.channels[0])

    def _card(self, delivery: Delivery) -> Sent:
        case_id, leads = delivery.case_id or 0, delivery.priority <= Rank.ALERT_BACKLOG
        with self.db.read() as tx:
            channel = self._channel_of(tx, Route(delivery.route), case_id, leads=leads)
        return self._or_in_default(
            channel, [case_id], lambda there: CardPoster(self.db, self.settings, self.slack, there).send(delivery)
        )

    def _notice(self, delivery: Delivery) -> Sent:
        reason, route = delivery.payload["reason"], Route(delivery.route)
        by, tell = (Actor(*who) if (who := delivery.payload.get(role)) else None for role in ("by", "tell"))
        with self.db.read() as tx:
            case = case_view(tx, delivery.case_id or 0)
            channel = self._channel_of(tx, route, case.id)
            thread = cards.thread_of(tx, case.id, channel)
            raised = delivery.payload.get("raised") if (reason, route) == (Notice.IMMINENT, Route.CHAT) else None
            moves = raised and not cards.thread_of(tx, case.id, self._channel_of(tx, route, case.id, leads=True))
            mentions, rule = Mentions(tx, self.settings), routing.rule_for(tx, self.settings, case.id)
        if case.resolved_at is not None and tell is None:
            return NOTHING_TO_SEND
        text = _NOTICES[reason].format(id=case.id, owner=escape(case.owner_name or "nobody"), by=by and mentions.of(by))
        if raised and moves and thread:
            # Its card in the new channel pings those who are wanted there. Its owner may not be among them.
            if case.owner:
                self._post_notice(channel, case.id, thread, f"{mentions.for_owner(None, case.owner)} {text}")
            return Sent(partial(events.post_card, route=route, case_id=case.id, alert_id=raised, rank=Rank.IMMINENT))
        if tell:
            ping = mentions.of(tell)
        elif route == Route.CHAT_ESCALATION:
            ping = "<!channel>"
        else:
            ping = (mentions.for_imminent if reason == Notice.IMMINENT else mentions.for_owner)(rule, case.owner)
        self._post_notice(channel, case.id, thread, f"{ping} {text}")
        return Sent() if tell else Sent(partial(cases.note_notified, case_ids=[case.id]))

    def _post_notice(self, channel: str, case_id: int, thread: cards.Place | None, text: str) -> None:
        """In the channel itself: in a thread, a mention of the channel notifies nobody."""
        where = f" {card_link(thread.channel_id, thread.ts)}" if thread else ""
        self._or_in_default(channel, [case_id], partial(self._post, {"text": f"{text}{where}"}))

    def _reminders(self, delivery: Delivery) -> Sent:
        """One post in each channel that has cases to remind of."""
        route, of_outcomes = Route(delivery.route), delivery.event == Event.OUTCOME_REMINDER
        with self.db.read() as tx:
            limits = self.settings.escalation
            due = escalation.cases_without_outcome(tx, limits) if of_outcomes else escalation.cases_to_remind(tx, route)
            in_channel = defaultdict(list)
            for case in due:
                in_channel[self._channel_of(tx, route, case.id)].append(case)
            headline = self._outcome_headline if of_outcomes else partial(self._reminder_headline, route)
            posts = {
                it: case_list(headline(tx, listed), listed, self.settings, tx.now) for it, listed in in_channel.items()
            }
        dead = []
        for channel, post in posts.items():
            try:
                self._or_in_default(channel, [case.id for case in in_channel[channel]], partial(self._post, post))
            except SendError as error:
                if error.failure != Failure.DEAD:
                    raise
                dead.append(error)
        # To send it all again would flood the channels that work. The next reminder tries the others.
        if dead and len(dead) == len(posts):
            raise dead[0]
        return Sent(partial(cases.note_notified, case_ids=[case.id for case in due]) if route == Route.CHAT else None)

    def _reminder_headline(self, route: Route, tx: Transaction, listed: list[Record]) -> str:
        ping = "<!channel>"
        if route == Route.CHAT:
            rules = [routing.rule_for(tx, self.settings, case.id) for case in listed]
            again = escalation.were_reminded_of(tx, [case.id for case in listed])
            ping = Mentions(tx, self.settings).for_reminder(rules, again=again)
        return f"{ping} {len(listed)} case(s) have an alert that nobody has acknowledged."

    def _outcome_headline(self, tx: Transaction, listed: list[Record]) -> str:
        mentions = Mentions(tx, self.settings)
        owners = " ".join(sorted({mentions.for_owner(None, case.owner) for case in listed})[:50])
        return f"{owners} {len(listed)} claimed case(s) still need an outcome."

    def _post(self, message: Json, channel: str) -> Sent:
        try:
            self.slack.post(channel, **message)
        except SendError as error:
            if error.failure != Failure.REFUSED or "blocks" not in message:
                raise
            self.slack.post(channel, text=message["text"])
        return Sent()

    def _digest(self) -> Sent:
        with self.db.read() as tx:
            waiting, unreadable, since = escalation.review_counts(tx)
        if not waiting:
            return NOTHING_TO_SEND
        page = self.settings.page_link("/review")
        where = link(page, "Open the review list") if page else "They are in the web queue"
        unread = f", and {unreadable} of them could not be read" if unreadable else ""
        oldest = f" The oldest has waited {(tx.now - since) / timedelta(hours=1):.1f} hours." if since else ""
        return self._post({"text": f"{waiting} message(s) wait for review{unread}.{oldest} {where}."}, self.channels[0])

    def _alarm(self, delivery: Delivery) -> Sent:
        with self.db.read() as tx:
            alarm = health.alarm(tx, delivery.payload["alarm"])
        raised = delivery.event == Event.ALARM_RAISED
        if raised and alarm.cleared_at is not None:
            return NOTHING_TO_SEND
        return self._post({"text": alarm_text(alarm.detail, raised=raised)}, self.channels[0])
