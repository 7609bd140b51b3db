"""Faults of a database that answers queries. Some of these checks read it whole, so only `doctor` makes them."""

from sqlalchemy import func, select, text

from crisis_alert.store.database import Transaction
from crisis_alert.store.schema import metadata


def is_damaged(tx: Transaction) -> bool:
    """As an SQLite file is when a backup is copied over it beside an old write-ahead log."""
    return not tx.postgres and tx.scalar(text("PRAGMA quick_check(1)")) != "ok"


def closed_tables(tx: Transaction) -> list[str]:
    """Those that this role cannot read and add to, as after a migration that made new ones."""

    def is_open(table: str) -> bool:
        return all(tx.scalar(select(func.has_table_privilege(table, right))) for right in ("SELECT", "INSERT"))

    return [table for table in sorted(metadata.tables) if not is_open(table)] if tx.postgres else []
