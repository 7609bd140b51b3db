"""Who may act from Slack: members of the channels that get cards, unless their record forbids it."""

from dataclasses import dataclass

from crisis_alert.errors import CrisisAlertError
from crisis_alert.integrations.http import SendError
from crisis_alert.integrations.slack.client import Json, Slack
from crisis_alert.integrations.slack.users import account_actor, person_of
from crisis_alert.outbox.cards import last_channel_id
from crisis_alert.people import audit
from crisis_alert.people.actor import Actor
from crisis_alert.settings import Settings
from crisis_alert.store.database import Database


class MembersUnknownError(CrisisAlertError):
    """Slack could not say who is in a channel."""


@dataclass(frozen=True, slots=True)
class Members:
    db: Database
    settings: Settings
    slack: Slack

    def admit(self, user: Json, *, clicked_in: str | None = None) -> Actor:
        """The actor behind an interaction, or a refusal that is on record."""
        if actor := self._specialist(user, clicked_in):
            return actor
        with self.db.begin(lock=False) as tx:
            audit.record_refusal(tx, account_actor(user), "access.refused", "slack", reason="not a specialist here")
        raise CrisisAlertError("This is only for members of the alert channel who may work cases.")

    def colleague(self, user_id: str) -> Actor:
        try:
            user = self.slack.read("users.info", quick=True, user=user_id)["user"]
        except SendError:
            user = {"id": user_id}
        if actor := self._specialist(user, None):
            return actor
        raise CrisisAlertError("A case can go only to a member of the alert channel who may work cases.")

    def _specialist(self, user: Json, clicked_in: str | None) -> Actor | None:
        if not self._is_member(user["id"], clicked_in):
            return None
        person = person_of(self.db, self.slack, user)
        return account_actor(user) if person is None else person.actor if person.works_cases else None

    def _is_member(self, user_id: str, clicked_in: str | None) -> bool:
        failure = None
        for channel in sorted(self.settings.card_channels, key=lambda name: name != clicked_in):
            # The name may have passed to another channel. The one that counts is the one that gets the cards.
            there = last_channel_id(self.db, channel)
            try:
                # A click is not sent again, so it is not lost to a passing fault.
                if self.slack.is_member(user_id, there, or_lately=clicked_in is not None):
                    return True
            except SendError as error:
                failure = error
        if failure:
            raise MembersUnknownError(f"Slack did not list the alert channel's members ({failure}). Try again.")
        return False
