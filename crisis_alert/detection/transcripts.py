"""With a `conversation_id` column, a table's rows are turns in file order. Otherwise each stands alone."""

import json
from collections import Counter, OrderedDict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime

from crisis_alert.detection.conversation import MAX_TURNS, Context, Turn, both_ends, context_of, is_staff, sender_role
from crisis_alert.errors import CrisisAlertError
from crisis_alert.files.cells import time_parser
from crisis_alert.files.records import Record
from crisis_alert.files.tables import Table, TableStream

CONVERSATION = "conversation_id"
OPEN_CONVERSATIONS = 10_000
"""Conversations may interleave. Only this many of the latest are remembered, which keeps memory flat."""

Row = tuple[Record, str, Context | None]
"""A record, its text, and the turns before it. Those are None for a staff row, which is not assessed."""


def with_context(table: TableStream, records: Iterable[Record], staff_senders: Collection[str]) -> Iterator[Row]:
    at = table.index("text")
    if not _has_conversations(table):
        return ((record, record[1][at], ()) for record in records)
    return _conversations(table, records, staff_senders)


def _has_conversations(table: TableStream) -> bool:
    if "sender" in table.columns and CONVERSATION not in table.columns:
        table.note(f"has a sender column but no {CONVERSATION}, so each row was read alone, as a patient's")
    return CONVERSATION in table.columns


def _conversations(table: TableStream, records: Iterable[Record], staff_senders: Collection[str]) -> Iterator[Row]:
    text, conversation, patient, sender = (
        _cell(table, name) for name in ("text", CONVERSATION, "patient_id", "sender")
    )
    sent_at, alone, any_staff = _times(table), 0, False
    steps: Counter[str] = Counter()
    latest: OrderedDict[tuple[str, str], Context] = OrderedDict()
    for record in records:
        turn = Turn(both_ends(text(record)), is_staff(_role(sender(record)), staff_senders), sent_at(record))
        any_staff |= turn.from_staff
        # As in the service, a patient has one conversation for all that names none.
        name = (given := conversation(record).strip()), "" if given else patient(record).strip()
        earlier = latest.pop(name, ())
        if earlier and (last := earlier[-1].sent_at) and turn.sent_at and turn.sent_at != last:
            # A clock may be wrong now and then. Only a file that mostly runs backwards is in the wrong order.
            steps["back" if turn.sent_at < last else "on"] += 1
            if steps["back"] > steps["on"] + 1:
                raise CrisisAlertError(f"{table.path}: its turns run backwards; sort by sent_at, oldest first")
        yield record, text(record), None if turn.from_staff else context_of(earlier, turn.sent_at)
        if any(name):
            latest[name] = (*earlier, turn)[-MAX_TURNS:]
            if len(latest) > OPEN_CONVERSATIONS:
                latest.popitem(last=False)
        else:
            alone += 1
    if steps["back"]:
        table.note(f"{steps['back']} turn(s) are dated before the turn above, and were read in the file's order")
    if "sender" in table.columns and not any_staff:
        table.note("no sender is staff, so every row was read as a patient's. Name yours in EXTRA_STAFF_SENDERS")
    if alone:
        table.note(f"{alone} row(s) have no {CONVERSATION}, so each was read alone")


def _role(cell: str) -> str:
    """A JSON file's sender may be an object, as a pushed one may."""
    if cell.startswith("{"):
        with suppress(ValueError, RecursionError):
            return str(sender_role(json.loads(cell)) or "")
    return cell


def _cell(table: TableStream, column: str) -> Callable[[Record], str]:
    if column not in table.columns:
        return lambda record: ""
    at = table.index(column)
    return lambda record: record[1][at]


def _times(table: TableStream) -> Callable[[Record], datetime | None]:
    cell, parse = _cell(table, "sent_at"), time_parser(table.read_ahead("sent_at"))

    noted = False

    def sent_at(record: Record) -> datetime | None:
        nonlocal noted
        try:
            moment = parse(cell(record))
        except ValueError as error:
            if not noted:
                table.note(f"line {record[0]}: sent_at {error}. Such turns count as context however old they are")
            noted, moment = True, None
        return moment and moment.replace(tzinfo=moment.tzinfo or UTC)

    return sent_at


def labelled(table: Table, staff_senders: Collection[str]) -> tuple[Table, list[Context]]:
    """The rows to learn from or judge, with their earlier turns. Staff and unlabelled rows are only context."""
    if not _has_conversations(table.source):
        return table, [()] * len(table)
    at = table.source.index("label")
    rows = _conversations(table.source, table.rows, staff_senders)
    kept = [(record, before) for record, _, before in rows if before is not None and record[1][at].strip()]
    return Table(table.source, [record for record, _ in kept]), [before for _, before in kept]
