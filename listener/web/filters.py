"""Template filters: times, figures, excerpts and audit entries as people read them."""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from jinja2 import pass_context
from jinja2.runtime import Context

from crisis_alert.detection.assessment import Urgency
from crisis_alert.reports.wording import MISSING, band, day, duration, full_date, percent, plural, still_waiting
from crisis_alert.store.values import LABEL_WORDS, Origin, spoken
from crisis_alert.triage.views import AlertView
from crisis_alert.worklists.audit_trail import AuditEntry

if TYPE_CHECKING:
    from crisis_alert.evaluation.statistics import Estimate

_EXCERPT = 300
_HAPPENINGS = {
    "alert.created": "Alert {alert} was raised{by_hand}",
    "alert.raised": "Alert {alert} was raised again after a new assessment",
    "alert.moved": "Alert {alert} moved here from case {old_case}",
    "alert.acknowledged": "{who} acknowledged alert {alert}",
    "alert.labelled": "{who} labelled alert {alert}: {label_words}",
    "case.claimed": "{who} claimed the case",
    "case.handed_over": "{who} handed the case to {owner}",
    "case.released": "{who} released the case",
    "case.escalated": "Nobody had answered, so the case escalated to step {step}",
    "case.resolved": "{who} resolved the case: {outcome}",
    "case.reopened": "{who} reopened the case",
    "case.noted": "{who} added a note",
    "case.contact_attempted": "{who} tried to reach the patient: {result}",
    "case.categorised": "{who} corrected the category to {category}",
    "case.follow_up_set": "{who} {follow_up}",
    "case.follow_up_due": "The follow-up fell due",
    "case.idle": "Nothing had been done for a while, so the owner was asked for an update",
}


@pass_context
def clock(context: Context, moment: datetime) -> str:
    """In the clinic's time zone, with the year only when it is not this one."""
    local = moment.astimezone(context["settings"].timezone)
    year = "" if local.year == context["now"].astimezone(local.tzinfo).year else f" {local.year}"
    return f"{day(local)}{year}, {local:%H:%M %Z}"


def interval(estimate: Estimate, places: int = 1) -> str:
    return "" if estimate.low is None else f"{percent(estimate.low, places)} to {percent(estimate.high, places)}"


def figure(value: float | None, places: int = 0) -> str:
    return MISSING if value is None else f"{value:,.{places}f}"


def with_meaning(error: str) -> str:
    """An HTTP status gains its name, as in `HTTP 429, too many requests`."""
    meaning = next((status.phrase for status in HTTPStatus if error == f"HTTP {status.value}"), None)
    return f"{error}, {meaning.lower()}" if meaning else error


def around_span(alert: AlertView, whole: bool) -> tuple[str, str, str, bool]:
    """The text before, in and after the sentence that raised the alert, and whether any was cut."""
    text, start, end = alert.text, alert.span_start or 0, alert.span_end or 0
    if whole or len(text) <= 3 * _EXCERPT:
        first, last = 0, len(text)
    else:
        first, last = max(0, start - _EXCERPT), min(max(end, _EXCERPT), start + 5 * _EXCERPT) + _EXCERPT
    before, after = "…" * (first > 0) + text[first:start], text[end:last] + "…" * (last < len(text))
    if not (before.strip() or after.strip()):
        return text, "", "", False
    return before, text[start : min(end, last)], after, first > 0 or last < len(text)


def imminent_first(alerts: list[AlertView]) -> list[AlertView]:
    return sorted(alerts, key=lambda alert: alert.urgency != Urgency.IMMINENT)


def both_ends(text: str) -> str:
    """Of a long turn: a question usually comes last."""
    return text if len(text) <= 2 * _EXCERPT else f"{text[:_EXCERPT]} … {text[-_EXCERPT:]}"


@pass_context
def happening(context: Context, entry: AuditEntry) -> str:
    due = entry.detail.get("due")
    words = {
        "who": entry.actor_name,
        "label_words": LABEL_WORDS.get(entry.detail.get("label", ""), "").lower(),
        "follow_up": f"set a follow-up for {clock(context, datetime.fromisoformat(due))}"
        if due
        else "cancelled the follow-up",
        "by_hand": " by hand" if entry.detail.get("origin") == Origin.BY_HAND else "",
        **{name: spoken(entry.detail.get(name, "")).lower() for name in ("outcome", "result", "category")},
    }
    sentence = _HAPPENINGS.get(entry.action, "{who}: {action}")
    return sentence.format_map(defaultdict(str, {"action": entry.action, **entry.detail, **words}))


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        *(clock, day, full_date, duration, still_waiting, percent, band, interval, figure, plural, spoken),
        *(with_meaning, around_span, imminent_first, both_ends, happening),
    )
}
