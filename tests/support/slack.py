"""A strict stand-in for Slack: it refuses what Slack refuses, and signs interactions as Slack does."""

import hashlib
import hmac
import itertools
import json
import threading
import time
from urllib.parse import parse_qsl, urlencode

from tests.support.servers import Answer, Server, eventually

TOKEN = "xoxb-stand-in"
SECRET = "stand-in-signing-secret"
CHANNEL = "C0ALERTS"
SECOND_CHANNEL = "C0BACKUP"
_clicks = itertools.count(1)
_posts = itertools.count(1)


def error(code, **headers):
    return Answer(200, {"ok": False, "error": code}, headers)


def _length(text):
    return len(text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").encode("utf-16-le")) // 2


def _text_ok(item, limit):
    return 1 <= _length(item["text"]) <= limit and (item["type"] == "plain_text" or item["type"] == "mrkdwn")


def _block_ok(block):
    elements = block.get("elements", [])
    if len(block.get("block_id", "")) > 255:
        return False
    if block["type"] == "section":
        fields = block.get("fields", [])
        filled = _text_ok(block["text"], 3000) if "text" in block else bool(fields)
        return filled and len(fields) <= 10 and all(_text_ok(item, 2000) for item in fields)
    if block["type"] == "context":
        return 1 <= len(elements) <= 10 and all(_text_ok(item, 3000) for item in elements)
    if block["type"] == "actions":
        ids = {item["action_id"] for item in elements}
        return 1 <= len(ids) == len(elements) <= 25 and all(
            _text_ok(item.get("text") or item["placeholder"], 75) and len(item.get("value", "")) <= 2000
            for item in elements
        )
    return block["type"] in ("divider", "header", "input")


def texts(value, kind=None):
    """Every text object's words in a message or block, optionally of one kind."""
    if isinstance(value, list):
        return [text for item in value for text in texts(item, kind)]
    if not isinstance(value, dict):
        return []
    if value.get("type") in ("plain_text", "mrkdwn"):
        return [value["text"]] if kind in (None, value["type"]) else []
    return texts(list(value.values()), kind)


def refusal(arguments, text_limit):
    blocks = arguments.get("blocks") or []
    if not arguments.get("text"):
        return "no_text"
    if len(arguments["text"]) > text_limit:
        return "msg_too_long"
    ids = [block["block_id"] for block in blocks if "block_id" in block]
    if len(blocks) > 50 or len(set(ids)) < len(ids) or not all(map(_block_ok, blocks)):
        return "invalid_blocks"
    return "msg_blocks_too_long" if sum(map(_length, texts(blocks))) > 13_000 else None


class SlackStandIn(Server):
    """Set `fault(method, arguments, proceed)` to misbehave: it returns an Answer, DROP, or `proceed()`."""

    def __init__(self):
        self.messages = []
        self.ephemeral = []
        self.views = []
        self.members = ["UANA", "UBEN", "UCAT"]
        self.channels = {
            key: {"id": key, "name": key.lower(), "is_private": True, "is_member": True}
            for key in (CHANNEL, SECOND_CHANNEL)
        }
        self.fault = lambda method, arguments, proceed: proceed()
        self._by_ts = {}
        self._lock = threading.Lock()
        super().__init__()

    def settings(self, **more):
        connection = {"bot_token": TOKEN, "signing_secret": SECRET, "api_url": f"{self.url}/api/"}
        return {**connection, "channel": CHANNEL, "message_text": "full", **more}

    @property
    def cards(self):
        return [m for m in self.messages if any(block["type"] == "actions" for block in m.get("blocks", []))]

    @property
    def others(self):
        """Reminders, notices, digests and alarms."""
        cards = {card["ts"] for card in self.cards}
        return [message for message in self.messages if message["ts"] not in cards]

    def wait_for_ephemeral(self, count=1):
        """Private answers follow the acknowledgement, so they may still be on their way."""
        return eventually(lambda: len(self.ephemeral) >= count and self.ephemeral)

    def restore(self, messages):
        """Start with messages that were posted earlier."""
        self.messages += [dict(message) for message in messages]
        self._by_ts |= {message["ts"]: message for message in self.messages}

    def wait_for_view(self):
        return eventually(lambda: self.views)[-1]

    def delete(self, message):
        self.messages.remove(self._by_ts.pop(message["ts"]))

    def calls(self, method):
        return [request for request in self.requests if request.path == f"/api/{method}"]

    def answer(self, request):
        method = request.path.removeprefix("/api/")
        is_json = "json" in request.headers.get("Content-Type", "")
        arguments = request.json if is_json else dict(parse_qsl(request.body.decode()))
        if request.headers.get("Authorization") != f"Bearer {TOKEN}" and method != "apps.connections.open":
            return error("invalid_auth")
        if is_json and not method.startswith(("chat.", "views.", "auth.", "apps.")):
            return error("invalid_arguments")
        return self.fault(method, arguments, lambda: self._proceed(method, arguments))

    def _proceed(self, method, arguments):
        handler = getattr(self, "_" + method.replace(".", "_").lower(), None)
        if method == "chat.postMessage":
            ids = {channel.get("name", key.lower()): key for key, channel in self.channels.items()}
            arguments["channel"] = ids.get(arguments["channel"].lstrip("#"), arguments["channel"])
        if "channel" in arguments and arguments["channel"] not in self.channels:
            return error("channel_not_found")
        with self._lock:
            result = handler(arguments) if handler else "unknown_method"
        return error(result) if isinstance(result, str) else Answer(200, {"ok": True, **result})

    def _chat_postmessage(self, arguments):
        if self.channels[arguments["channel"]].get("is_archived"):
            return "is_archived"
        if refused := refusal(arguments, 40_000):
            return refused
        if "." in arguments.get("metadata", {}).get("event_type", ""):
            del arguments["metadata"]
        ts = f"{int(time.time())}.{next(_posts):06d}"
        self._by_ts[ts] = {**arguments, "ts": ts, "posted": arguments, "at": time.monotonic()}
        self.messages.append(self._by_ts[ts])
        return {"channel": arguments["channel"], "ts": ts}

    def _chat_update(self, arguments):
        if self.channels[arguments["channel"]].get("is_archived"):
            return "is_inactive"
        if arguments["ts"] not in self._by_ts:
            return "message_not_found"
        if refused := refusal(arguments, 4000):
            return refused
        self._by_ts[arguments["ts"]].update({"blocks": [], **arguments})
        return {"channel": arguments["channel"], "ts": arguments["ts"]}

    def _chat_postephemeral(self, arguments):
        self.ephemeral.append(arguments)
        return {}

    def _views_open(self, arguments):
        self.views.append(arguments["view"])
        return "invalid_arguments" if len(arguments["view"]["title"]["text"]) > 24 else {}

    def _auth_test(self, _arguments):
        return {"team": "Clinic", "user_id": "UBOT"}

    def _users_info(self, arguments):
        name = arguments["user"][1:].lower()
        return {"user": {"id": arguments["user"], "name": name, "profile": {"email": f"{name.title()}@clinic.example"}}}

    def _users_lookupbyemail(self, arguments):
        account = f"U{arguments['email'].partition('@')[0].upper()}"
        return self._users_info({"user": account}) if account in self.members else "users_not_found"

    def _conversations_info(self, arguments):
        return {"channel": self.channels[arguments["channel"]]}

    def _conversations_list(self, arguments):
        """One channel a page: Slack may give fewer than the limit."""
        if int(arguments.get("limit", 100)) >= 1000:
            return "invalid_limit"
        listed, at = list(self.channels.items()), int(arguments.get("cursor", 0))
        page = [{"name": key.lower(), **channel} for key, channel in listed[at : at + 1]]
        return {"channels": page, "response_metadata": {"next_cursor": str(at + 1) if at + 1 < len(listed) else ""}}

    def _conversations_members(self, arguments):
        return {"members": self.channels[arguments["channel"]].get("members", self.members)}

    def _conversations_history(self, arguments):
        return self._page(
            arguments, lambda m: "thread_ts" not in m or m.get("reply_broadcast"), reversed(self.messages)
        )

    def _conversations_replies(self, arguments):
        return self._page(arguments, lambda m: arguments["ts"] in (m["ts"], m.get("thread_ts")), self.messages)

    def _page(self, arguments, belongs, messages):
        shown = ("ts", "text", "thread_ts", *(["metadata"] if arguments.get("include_all_metadata") else []))
        oldest, start = float(arguments.get("oldest", 0)), int(arguments.get("cursor", 0))
        found = [m for m in messages if m["channel"] == arguments["channel"] and belongs(m) and float(m["ts"]) > oldest]
        end = start + int(arguments.get("limit", 100))
        page = [{key: message[key] for key in shown if key in message} for message in found[start:end]]
        return {"messages": page, "response_metadata": {"next_cursor": str(end) if end < len(found) else ""}}


def user(name):
    return {"id": f"U{name.upper()}", "username": name}


def click(card, label, by="ana", **choice):
    """The payload for pressing the control that reads `label` on a card."""
    block, control = next(
        (block, element)
        for block in card["blocks"]
        if block["type"] == "actions"
        for element in block["elements"]
        if (element.get("text") or element["placeholder"])["text"] == label
    )
    action = {"action_id": control["action_id"], "block_id": block["block_id"], "action_ts": f"1.{next(_clicks):06d}"}
    action |= {"value": control["value"]} if "value" in control else choice
    container = {"channel_id": card["channel"], "message_ts": card["ts"]}
    return {"type": "block_actions", "user": user(by), "container": container, "actions": [action]}


def type_note(card, words, by="ana"):
    """The payload for pressing Enter in a card's text field."""
    (block,) = (block for block in card["blocks"] if block["type"] == "input")
    action = {"action_id": block["element"]["action_id"], "block_id": block["block_id"], "value": words}
    return click(card, "Release", by) | {"actions": [action | {"action_ts": f"1.{next(_clicks):06d}"}]}


def command(text="", by="ana"):
    return {"command": "/crisis", "text": text, "user_id": user(by)["id"], "user_name": by}


def signed(payload, secret=SECRET, age=0):
    """Arguments for `httpx.post` that carry an interaction or a slash command."""
    body = urlencode(payload if "command" in payload else {"payload": json.dumps(payload)})
    timestamp = str(int(time.time() - age))
    signature = hmac.new(secret.encode(), f"v0:{timestamp}:{body}".encode(), hashlib.sha256).hexdigest()
    headers = {"X-Slack-Request-Timestamp": timestamp, "X-Slack-Signature": f"v0={signature}"}
    return {"content": body, "headers": {**headers, "Content-Type": "application/x-www-form-urlencoded"}}
