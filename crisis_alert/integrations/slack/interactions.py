"""Acts on a click, a command or a dialog. Whatever it changes is committed before Slack gets its answer."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from sqlalchemy.exc import SQLAlchemyError

from crisis_alert.errors import ConflictError, CrisisAlertError, NotFoundError, describe
from crisis_alert.integrations.http import SendError
from crisis_alert.integrations.slack import clicks, dialogs
from crisis_alert.integrations.slack.actions import Action
from crisis_alert.integrations.slack.blocks import escape
from crisis_alert.integrations.slack.client import Json, Slack
from crisis_alert.integrations.slack.commands import Commands
from crisis_alert.integrations.slack.members import Members, MembersUnknownError
from crisis_alert.outbox import cards
from crisis_alert.outbox.cards import Place
from crisis_alert.settings import Settings
from crisis_alert.store.database import Database
from crisis_alert.triage import acts
from crisis_alert.triage.incoming import clean

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Reply:
    body: Json | None = None
    afterwards: Callable[[], object] | None = None
    """A call to Slack, made once Slack has its answer."""
    stored: bool = True


class Interactions:
    def __init__(self, db: Database, settings: Settings, slack: Slack) -> None:
        self.db = db
        self.slack = slack
        self._members = Members(db, settings, slack)
        self._commands = Commands(db, settings)

    def handle(self, payload: Json) -> Reply:
        """Raises KeyError, TypeError or ValueError for a payload that Slack would not send."""
        if "command" in payload:
            return Reply({"response_type": "ephemeral", **self._command(payload)})
        match payload.get("type"):
            case "block_actions":
                return self._click(payload)
            case "shortcut" | "message_action" if payload["callback_id"] == Action.REPORT_MISS:
                return self._open_dialog(payload)
            case "view_submission" if payload["view"]["callback_id"] == Action.REPORT_MISS:
                return self._submit_dialog(payload)
            case "url_verification":
                return Reply({"challenge": payload["challenge"]})
        return Reply()

    def _click(self, payload: Json) -> Reply:
        click = payload["actions"][0]
        if click["action_id"] not in list(Action):
            return Reply()
        container = payload.get("container") or {}
        card = Place(container.get("channel_id") or self.slack.settings.channel, container.get("message_ts", ""))

        def tell(words: str, *, stored: bool = True) -> Reply:
            private = {"channel": card.channel_id, "user": payload["user"]["id"], "text": escape(words)}
            return Reply(afterwards=partial(self._call, "chat.postEphemeral", **private), stored=stored)

        try:
            remark = self._act_on(card, payload["user"], click)
        except MembersUnknownError as error:
            return tell(str(error), stored=False)
        except CrisisAlertError as error:
            return tell(str(error))
        except SQLAlchemyError as error:
            log.error("click.unstored error=%s", describe(error))
            return tell("Your click could not be stored. Click again.", stored=False)
        return tell(remark) if remark else Reply()

    def _act_on(self, card: Place, user: Json, click: Json) -> str | None:
        with self.db.read() as tx:
            rows = cards.posted_at(tx, card)
        actor = self._members.admit(user, clicked_in=rows[0].channel if rows else card.channel_id)
        chosen = click["selected_user"] if click["action_id"] == Action.HAND_OVER else user["id"]
        new_owner = actor if chosen == user["id"] else self._members.colleague(chosen)
        try:
            with acts.acting(self.db, actor) as tx:
                return clicks.perform(tx, click, actor, new_owner)
        except ConflictError, NotFoundError:
            # They are told to look again, so the card must show the present state.
            with self.db.begin() as tx:
                cards.redraw_post(tx, card)
            raise

    def _command(self, payload: Json) -> Json:
        try:
            actor = self._members.admit({"id": payload["user_id"], "username": payload.get("user_name")})
            return self._commands.run(actor, clean(payload.get("text") or ""))
        except CrisisAlertError as error:
            return {"text": escape(str(error))}

    def _open_dialog(self, payload: Json) -> Reply:
        try:
            self._members.admit(payload["user"])
            view = dialogs.report_miss()
        except CrisisAlertError as error:
            view = dialogs.notice(escape(str(error)))
        return Reply(afterwards=partial(self._call, "views.open", trigger_id=payload["trigger_id"], view=view))

    def _submit_dialog(self, payload: Json) -> Reply:
        ids = [clean(dialogs.answer(payload["view"], name)) for name in (dialogs.MESSAGE_FIELD, dialogs.PATIENT_FIELD)]
        try:
            result = self._commands.report_miss(self._members.admit(payload["user"]), *ids)
        except CrisisAlertError as error:
            return Reply({"response_action": "errors", "errors": {dialogs.MESSAGE_FIELD: str(error)}})
        return Reply({"response_action": "update", "view": dialogs.notice(result)})

    def _call(self, method: str, **arguments: object) -> None:
        try:
            self.slack.write(method, **arguments)
        except SendError as error:
            log.warning("slack.reply_failed method=%s error=%s", method, error)
