"""`POST /v1/questionnaires`: completed forms pushed as JSON."""

from typing import Any

from fastapi import APIRouter, Request
from pydantic import Field

from crisis_alert.detection.questionnaires.rules import load_rules
from crisis_alert.integrations.rows import FORM_COLUMNS, RowFormat, form_from_row
from crisis_alert.settings import Settings
from crisis_alert.triage.incoming import Message
from listener.access import Bearer
from listener.ingest import Name, Pushed, Receipt, documented, receive

router = APIRouter(tags=["ingest"])


class PushedQuestionnaire(Pushed):
    instrument: Name = Field(description="phq9, phqa, epds, cssrs, asq or one of your own. Any other goes to a person.")
    answers: dict[str, Any] = Field(
        min_length=1, description="Each item's number, with its score or yes/no. Free text is assessed as a message."
    )

    @staticmethod
    def content(item: dict[str, Any]) -> object:
        return item.get("answers")

    @staticmethod
    def messages(item: dict[str, Any], system: str, settings: Settings) -> list[Message]:
        row = {name: item.get(name) for name in (*FORM_COLUMNS, "answers")}
        return form_from_row(row, load_rules(settings.questionnaires_file), RowFormat(settings.timezone, system=system))


@router.post("/v1/questionnaires", **documented(PushedQuestionnaire))
async def push_questionnaires(request: Request, credentials: Bearer) -> Receipt:
    """Store one questionnaire or a list. The answer is 202 once they are committed; sending again is safe."""
    return await receive(request, credentials, PushedQuestionnaire)
