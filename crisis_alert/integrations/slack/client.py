"""Slack's Web API, with its errors sorted by what to do about them. Nothing is resent behind the caller's back."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import httpx

from crisis_alert.integrations.http import Failure, SendError, request, retry_after
from crisis_alert.settings import SlackSettings

Json = dict[str, Any]

_CODES = {
    Failure.RATE_LIMITED: "ratelimited rate_limited",
    Failure.RETRY: "service_unavailable request_timeout team_added_to_org org_login_required",
    Failure.IN_DOUBT: "fatal_error internal_error",
    Failure.REFUSED: "invalid_blocks invalid_blocks_format msg_blocks_too_long msg_too_long no_text "
    "message_not_found cant_update_message edit_window_closed thread_not_found cannot_reply_to_message "
    "restricted_action_thread_locked restricted_action_non_threadable_channel",
}
_FAILURES = {code: failure for failure, codes in _CODES.items() for code in codes.split()}
UNEDITABLE = (
    *("channel_not_found", "not_in_channel", "is_archived", "is_inactive"),
    *("message_not_found", "cant_update_message", "edit_window_closed"),
)
"""The errors of an edit that will never succeed."""
_NOT_OURS = ("channel_not_found", "not_in_channel")
"""The errors of a post by a name that no channel has now, or that a channel without the app has taken."""
_PAGE = 500
"""Slack wants a limit under 1,000, and may give fewer."""
_SHARED = ("is_shared", "is_ext_shared", "is_org_shared", "is_pending_ext_shared")
PRIVACY_SECONDS = 10
_LISTING_SECONDS = 60
_MEMBERS_SECONDS = 3600
_QUICK_SECONDS = 1.5
"""For look-ups that a card or a click waits on."""


def is_confidential(channel: Json) -> bool:
    return channel.get("is_private") is True and not any(channel.get(flag) for flag in _SHARED)


def is_called(channel: Json, configured: str) -> bool:
    return configured == channel.get("id") or configured.lstrip("#").lower() == channel.get("name")


class Slack:
    def __init__(self, settings: SlackSettings, last_id_of: Callable[[str], str] = lambda channel: channel) -> None:
        """`last_id_of` gives the id that a name last stood for. A channel that is renamed keeps its id."""
        self.settings = settings
        self._last_id_of = last_id_of
        self._http = httpx.Client(
            base_url=settings.api_url,
            headers={"Authorization": f"Bearer {settings.bot_token.get_secret_value()}"},
            timeout=settings.timeout_seconds,
        )
        self._privacy: dict[str, tuple[float, bool | None]] = {}
        self._ids: dict[str, str] = {}
        self._listing_cursor: str | None = None
        self._listed_at = -math.inf
        self._members: dict[str, tuple[float, set[str]]] = {}

    def write(self, method: str, **arguments: Any) -> Json:
        return self._call(method, json={name: value for name, value in arguments.items() if value is not None})

    def read(self, method: str, *, quick: bool = False, **arguments: Any) -> Json:
        if "channel" in arguments:
            arguments["channel"] = self.channel_id(arguments["channel"])
        timeout = min(_QUICK_SECONDS, self.settings.timeout_seconds) if quick else self.settings.timeout_seconds
        return self._call(method, data={name: value for name, value in arguments.items() if value}, timeout=timeout)

    def _call(self, method: str, **options: Any) -> Json:
        response = request(self._http, "POST", method, **options)
        try:
            answer: Json = dict(response.json())
        except ValueError, TypeError:
            raise SendError("unreadable_answer", Failure.IN_DOUBT) from None
        if answer.get("ok") is True:
            return answer
        code = str(answer.get("error"))
        code = code if code.isidentifier() else "unknown_error"
        # An error that we do not know is taken as the worst kind, so that the alert also takes another route.
        failure = Failure.REFUSED if "metadata" in code else _FAILURES.get(code, Failure.DEAD)
        raise SendError(code, failure, retry_after(response))

    def pages(self, method: str, items: str, *, most: int, **arguments: Any) -> Iterator[Any]:
        cursor = None
        for _ in range(most):
            page = self.read(method, cursor=cursor, **arguments)
            yield from page.get(items, [])
            if not (cursor := _next_cursor(page)):
                return

    def post(self, channel: str, **message: Any) -> Json:
        post = partial(self.write, "chat.postMessage", unfurl_links=False, unfurl_media=False, **message)
        try:
            answer = post(channel=channel)
        except SendError as error:
            if error.code not in _NOT_OURS or (known := self._known_id(channel)) == channel:
                raise
            answer = post(channel=known)
        name, channel_id = channel.lstrip("#"), answer.get("channel", channel)
        if self._ids.get(name, name) != channel_id:
            self._privacy.pop(channel, None)
        self._ids[name] = channel_id
        return answer

    def may_show_text(self, channel: str) -> bool | None:
        """Patient text goes only to a covered workspace, in a channel just confirmed as private and unshared.

        None means that Slack could not say just now, or that a post by this name may land in another channel.
        """
        if self.settings.message_text != "full":
            return False
        until, confidential = self._privacy.get(channel, (0.0, None))
        if time.monotonic() >= until:
            try:
                found = self.read("conversations.info", quick=True, channel=channel)["channel"]
                confidential = is_confidential(found) if is_called(found, channel) else None
            except SendError as error:
                confidential = False if error.failure == Failure.DEAD else None
            self._privacy[channel] = (
                time.monotonic() + (1 if confidential is None else PRIVACY_SECONDS),
                confidential,
            )
        return confidential

    def _known_id(self, channel: str) -> str:
        return self._ids.get(channel.lstrip("#")) or self._last_id_of(channel)

    def channel_id(self, channel: str) -> str:
        """Slack takes a channel's name for a post, but only its id for everything else."""
        if channel.isupper() and not channel.startswith("#"):
            return channel
        name = channel.lstrip("#")
        # The list is long and tightly rate-limited, so a search that fails resumes where it stopped.
        while name not in self._ids and time.monotonic() - self._listed_at > _LISTING_SECONDS:
            kinds = "public_channel,private_channel"
            page = self.read("conversations.list", types=kinds, limit=_PAGE, cursor=self._listing_cursor, quick=True)
            for listed in page.get("channels", []):
                self._ids |= {listed.get("name", ""): listed["id"], listed["id"]: listed["id"]}
            self._listing_cursor = _next_cursor(page)
            if not self._listing_cursor:
                self._listed_at = time.monotonic()
        return self._known_id(channel)

    def is_member(self, user: str, channel: str, *, or_lately: bool = False) -> bool:
        """Raises `SendError` when Slack cannot say, unless `or_lately` is set and they were one within the hour."""
        try:
            members = set(
                self.pages("conversations.members", "members", most=50, channel=channel, limit=_PAGE, quick=True)
            )
        except SendError:
            listed_at, members = self._members.get(channel, (-math.inf, set()))
            if or_lately and user in members and time.monotonic() - listed_at < _MEMBERS_SECONDS:
                return True
            raise
        self._members[channel] = time.monotonic(), members
        return user in members


def _next_cursor(page: Json) -> str | None:
    return page.get("response_metadata", {}).get("next_cursor") or None
