"""What `report` and `terms` share: the period's options, and printing as a table or as JSON."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated, Any

import typer
from pydantic import TypeAdapter
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from app.settings import load_settings
from app.wiring import open_database
from crisis_alert.reports.period import Period
from crisis_alert.store.database import Database, utc_now

_DAY = ["%Y-%m-%d"]
First = Annotated[datetime | None, typer.Option("--from", formats=_DAY, metavar="DATE", help="The first day.")]
Last = Annotated[
    datetime | None, typer.Option("--to", formats=_DAY, metavar="DATE", help="The last day. Default: today.")
]
Days = Annotated[int, typer.Option(min=1, max=3660, help="The period's length, without --from.")]


@contextmanager
def open_period(first: datetime | None, last: datetime | None, days: int) -> Iterator[tuple[Database, Period]]:
    settings = load_settings()
    first_day, last_day = (moment.date() if moment else None for moment in (first, last))
    period = Period.chosen(utc_now(), settings.timezone, first_day, last_day, days)
    with open_database(settings) as db:
        yield db, period


def print_json(result: object) -> None:
    adapter: TypeAdapter[Any] = TypeAdapter(Any if isinstance(result, list) else type(result))
    typer.echo(adapter.dump_json(result, indent=2))


def print_table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[object]], *, words: Sequence[int] = (0,)
) -> None:
    """The columns in `words` are aligned left. A cell is never read as markup, and never cut short."""
    columns = (
        Column(name, justify="left" if number in words else "right", overflow="fold")
        for number, name in enumerate(header)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    typer.echo(f"\n{title}")
    Console(width=None if sys.stdout.isatty() else 160).print(table)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:,.1f}"
    # Ids, attributes and texts come from outside, and a control character could rewrite the terminal.
    return "-" if value is None else "".join(c if c.isprintable() else " " for c in str(value))
