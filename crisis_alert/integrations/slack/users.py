"""Slack's accounts as people, and whom a post mentions."""

import logging
from collections.abc import Iterable

from crisis_alert.integrations.http import SendError
from crisis_alert.integrations.slack.blocks import escape, mention
from crisis_alert.integrations.slack.client import Json, Slack
from crisis_alert.people import directory, duty
from crisis_alert.people.actor import Actor
from crisis_alert.people.directory import Person
from crisis_alert.settings import RoutingRule, Settings
from crisis_alert.store.database import Database, Transaction
from crisis_alert.triage import team
from crisis_alert.triage.incoming import clean

log = logging.getLogger(__name__)

_PREFIX = "slack:"


def account_actor(user: Json) -> Actor:
    return Actor(clean(f"{_PREFIX}{user['id']}"), clean(user.get("username") or user.get("name") or user["id"]))


def person_of(db: Database, slack: Slack, user: Json) -> Person | None:
    """The person whose account this is, joined to it by email if that has yet to be done."""
    with db.read() as tx:
        if (person := directory.find(tx, chat_id=user["id"])) or not directory.awaiting_chat_account(tx):
            return person
    try:
        email = slack.read("users.info", quick=True, user=user["id"])["user"].get("profile", {}).get("email")
    except SendError:
        return None
    if not email:
        return None
    with db.begin() as tx:
        return team.join_chat_account(tx, email, user["id"], account_actor(user))


def join_accounts(db: Database, slack: Slack) -> None:
    """Find the accounts of people who have not clicked yet, so that they can be mentioned."""
    with db.read() as tx:
        waiting = directory.awaiting_chat_account(tx)
    for email in filter(None, (person.email for person in waiting)):
        try:
            user = slack.read("users.lookupByEmail", email=email)["user"]
        except SendError as error:
            if error.code != "users_not_found":
                log.warning("people.unjoined error=%s", error)
                return
        else:
            with db.begin() as tx:
                team.join_chat_account(tx, email, user["id"], account_actor(user))


class Mentions:
    """As things stand in one transaction."""

    def __init__(self, tx: Transaction, settings: Settings) -> None:
        self._settings = settings
        self._accounts = {person.actor.id: person.chat_id for person in directory.everyone(tx)}
        self._duty_in_use = duty.in_use(tx, settings)
        self._on_duty = self._ids(person.id for person in duty.on_duty(tx)) if self._duty_in_use else []

    def _ids(self, actor_ids: Iterable[str | None]) -> list[str]:
        known = (
            it.removeprefix(_PREFIX) if it.startswith(_PREFIX) else self._accounts.get(it)
            for it in filter(None, actor_ids)
        )
        return list(filter(None, known))

    def responders(self, *rules: RoutingRule | None) -> list[str]:
        """Those whom each case's rule names, or else those on duty. They may not be in a rule's own channel."""
        named = (rule.mention if rule and (rule.mention or rule.channel) else self._on_duty for rule in rules)
        return list(dict.fromkeys(it for ids in named for it in ids))

    def for_first_card(self, rule: RoutingRule | None, *, imminent: bool) -> str:
        named = self.responders(rule)
        return mention(named) if named or imminent or self._duty_in_use else ""

    def for_imminent(self, rule: RoutingRule | None, owner: str | None) -> str:
        named = self.responders(rule)
        return mention(dict.fromkeys([*self._ids([owner]), *named]) if named else ())

    def for_owner(self, rule: RoutingRule | None, owner: str | None) -> str:
        return mention(self._ids([owner]) or self.responders(rule) or self._settings.escalation.mention)

    def for_reminder(self, rules: list[RoutingRule | None], *, again: bool) -> str:
        """A first reminder goes to those who should have answered, and later ones to everyone as well."""
        named, wider = self.responders(*rules), mention(self._settings.escalation.mention)
        if not named:
            return wider
        return f"{mention(named)} {wider}" if again or not all(map(self.responders, rules)) else mention(named)

    def of(self, person: Actor) -> str:
        """Their name, if they have no account."""
        return mention(ids) if (ids := self._ids([person.id])) else escape(person.name)
