"""Cursor paging. A page starts from the last row's sort key, so its cost does not grow with the table."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any

from pydantic import AwareDatetime, Field, FiniteFloat, TypeAdapter
from sqlalchemy import Column, Double, Select, literal, tuple_

from crisis_alert.errors import CrisisAlertError
from crisis_alert.store.database import Transaction
from crisis_alert.store.schema import Moment

MAX_ROW_ID = 2**63 - 1
# A cursor comes from outside, so it must not carry a value that the database would choke on.
_RowId = Annotated[int, Field(ge=0, le=MAX_ROW_ID)]
_KEY_VALUES: dict[object, object] = {
    Moment: Annotated[AwareDatetime, Field(gt=datetime(1900, 1, 1, tzinfo=UTC), lt=datetime(4000, 1, 1, tzinfo=UTC))],
    Double: FiniteFloat,
}


@dataclass(frozen=True, slots=True)
class PageRequest:
    limit: int = 50
    cursor: str | None = None


@dataclass(frozen=True)
class Page[Item]:
    items: list[Item]
    next_cursor: str | None


def page[Item](
    tx: Transaction,
    query: Select[*tuple[Any, ...]],
    keys: list[Column[Any]],
    window: PageRequest,
    make: Callable[..., Item],
) -> Page[Item]:
    """Rows from the highest `keys` down, each passed to `make`. The last key must be unique."""
    column_types: list[Any] = [type(key.type) for key in keys]
    form = _key_form(*column_types)
    if window.cursor:
        try:
            values = form.validate_json(urlsafe_b64decode(window.cursor))
        except ValueError:
            raise CrisisAlertError("The cursor is not one that this list gave out.") from None
        query = query.where(tuple_(*keys) < tuple_(*map(literal, values, (key.type for key in keys), strict=True)))
    query = query.add_columns(*(key.label(None) for key in keys)).order_by(*(key.desc() for key in keys))
    rows = tx.execute(query.limit(window.limit + 1)).all()
    items = [make(*row[: -len(keys)]) for row in rows[: window.limit]]
    if len(rows) <= window.limit:
        return Page(items, None)
    return Page(items, urlsafe_b64encode(form.dump_json(tuple(rows[-2][-len(keys) :]))).decode())


@cache
def _key_form(*column_types: Any) -> TypeAdapter[Any]:
    parts = tuple(_KEY_VALUES.get(kind, _RowId) for kind in column_types)
    return TypeAdapter(tuple[parts])  # type: ignore[valid-type]
