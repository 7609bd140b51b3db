"""Proves the token and the channels without posting, so that a fault shows before an alert meets it."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from crisis_alert.integrations.http import Failure, SendError
from crisis_alert.integrations.slack.client import PRIVACY_SECONDS, Slack, is_called, is_confidential
from crisis_alert.outbox import cards, routes
from crisis_alert.outbox.sender import Sent
from crisis_alert.store.database import Transaction

NO_POSTS = "takes no posts ({}), so its cases go to the default one"


class _State(NamedTuple):
    refusal: str | None = None
    """Slack's code, if the channel takes no posts."""
    fault: str | None = None
    exposed: bool = False
    """Patient text there would be open to others."""


def check_channels(slack: Slack, names: Sequence[str]) -> Sent:
    """Raises if the first, which is the default, takes no posts."""
    states = {name: _state(slack, name) for name in names}
    if refusal := states[names[0]].refusal:
        raise SendError(refusal, Failure.DEAD)

    def record(tx: Transaction) -> None:
        for name, state in states.items():
            fault = NO_POSTS.format(state.refusal) if state.refusal else state.fault
            if routes.note_channel(tx, name, fault) and (state.exposed or not fault):
                # To take the text away, or to bring it back, once every alerter has seen the change.
                delay = timedelta(seconds=PRIVACY_SECONDS)
                cards.redraw_channel(tx, cards.channel_id_of(tx, name), delay, every_post=state.exposed)

    return Sent(record)


def _state(slack: Slack, name: str) -> _State:
    try:
        channel = slack.read("conversations.info", channel=name).get("channel", {})
    except SendError as error:
        if error.failure != Failure.DEAD:
            raise
        return _State(fault=_members_fault(slack, name)) if error.code == "missing_scope" else _State(error.code)
    if channel.get("is_archived"):
        return _State("is_archived")
    if channel.get("is_member") is False:
        return _State("not_in_channel")
    if slack.settings.message_text == "full" and not is_confidential(channel):
        return _State(fault="is public or shared, so its cards lose their text", exposed=True)
    if not is_called(channel, name):
        # Cards find it by the database, which the alarm about a lost database cannot do.
        return _State(fault=f"was renamed. Put its id, {channel.get('id')}, in the settings")
    return _State(fault=_members_fault(slack, name))


def _members_fault(slack: Slack, name: str) -> str | None:
    try:
        slack.read("conversations.members", channel=name, limit=1)
    except SendError as error:
        if error.failure != Failure.DEAD:
            raise
        return f"does not list its members ({error.code}), so their clicks are refused"
    return None
