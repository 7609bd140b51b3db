"""Connections, transactions, locks and wake-ups. All that differs between PostgreSQL and SQLite is here."""

import logging
import math
import shutil
import sqlite3
import threading
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sqlalchemy import (
    ARRAY,
    URL,
    BigInteger,
    Connection,
    CursorResult,
    Executable,
    Row,
    Table,
    Text,
    bindparam,
    create_engine,
    event,
    func,
    make_url,
    select,
    text,
    true,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DatabaseError, OperationalError

from crisis_alert.errors import CrisisAlertError, describe
from crisis_alert.store.deadlines import Deadlines
from crisis_alert.store.prepared import Prepared, Values

log = logging.getLogger(__name__)

Record = Row[*tuple[Any, ...]]
Clock = Callable[[], datetime]
Parameters = Mapping[str, Any] | Sequence[Mapping[str, Any]] | None

POSTGRES_OPTIONS = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 20_000,
    "fallback_application_name": "crisis-alert",
}
WRITE_PATIENCE = 20
READ_PATIENCE = 120
"""The seconds that PostgreSQL has to answer one statement."""

_DEADLINES = Deadlines()
_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON", "temp_store=MEMORY")
_DISK_FAULTS = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY)
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_READ_ONLY, _NOT_PERMITTED = "25006", "42501"
_DISK_FAULT_SECONDS = 15
_LEAST_FREE_BYTES = 2**20
_END_FROZEN = text(
    """SELECT pid FROM (
        SELECT pid FROM pg_stat_activity
        WHERE (datname, usename, application_name) = (current_database(), user, current_setting('application_name'))
        AND xact_start IS NOT NULL AND wait_event = 'ClientRead' AND state_change < now() - interval '8 seconds'
        AND (backend_xid IS NOT NULL OR pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory'))
        OFFSET 0
    ) AS frozen WHERE pg_terminate_backend(pid)"""
)
_CHANNEL = "crisis_alert"
_keys = func.unnest(bindparam("keys", type_=ARRAY(BigInteger))).column_valued()
_LOCK = Prepared(select(func.pg_advisory_xact_lock(_keys)))
_SET_LOCAL = Prepared(select(func.set_config(bindparam("name", type_=Text), bindparam("to", type_=Text), true())))
_NOTIFY = Prepared(select(func.pg_notify(_CHANNEL, bindparam("payload", type_=Text))))


def utc_now() -> datetime:
    return datetime.now(UTC)


def parse_url(url: str, setting: str) -> URL:
    try:
        parsed = make_url(url)
    except ArgumentError, ValueError:
        raise CrisisAlertError(f"{setting} is not a database URL such as postgresql://host/name") from None
    return parsed.set(drivername="postgresql+psycopg") if parsed.drivername in ("postgres", "postgresql") else parsed


def _sqlite_code(error: DatabaseError) -> int:
    """Its primary result code, or 0 for another database's error."""
    return int(getattr(error.orig, "sqlite_errorcode", 0)) & 0xFF


def is_unusable(error: DatabaseError) -> bool:
    """The fault lies with the connection, the role or the file, so its message quotes no row."""
    return (
        isinstance(error, OperationalError)
        or getattr(error.orig, "sqlstate", None) in (_READ_ONLY, _NOT_PERMITTED)
        or _sqlite_code(error) in _DAMAGED
        or str(error.orig).startswith("invalid connection option")
    )


class Transaction:
    """One unit of work, with one `now`. Operations take it as their first argument and never commit."""

    def __init__(self, connection: Connection, clock: Clock, patience: float) -> None:
        self.connection = connection
        self.now = clock()
        self.topics: set[str] = set()
        self.postgres = connection.dialect.name == "postgresql"
        self._clock = clock
        self._held: set[str] = set()
        self._writing = False
        self._patience = patience
        self._driver: Any = connection.connection.driver_connection

    def in_time(self, more_seconds: float = 0) -> AbstractContextManager[None]:
        """Wraps each exchange with the database."""
        if not self.postgres or self._driver.closed:
            return nullcontext()
        return _DEADLINES.limit(self._driver.fileno(), self._patience + more_seconds)

    def execute(self, statement: Executable, parameters: Parameters = None) -> CursorResult[*tuple[Any, ...]]:
        with self.in_time(len(parameters or ()) / 1000):
            return self.connection.execute(statement, parameters)

    def run(self, statement: Prepared, /, **values: object) -> list[Record]:
        return self.run_each(statement, [{}], **values)

    def run_each(self, statement: Prepared, rows: Sequence[Values], /, **shared: object) -> list[Record]:
        """Once for each row, which all have the same keys."""
        with self.in_time(len(rows) / 1000):
            return statement.run(self.connection, rows, shared) if rows else []

    def scalar(self, statement: Executable, parameters: Mapping[str, Any] | None = None) -> Any:
        return self.execute(statement, parameters).scalar()

    def upsert(self, table: Table) -> postgresql.Insert | sqlite.Insert:
        """An insert that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
        return postgresql.insert(table) if self.postgres else sqlite.insert(table)

    def lock(self, *names: str) -> None:
        """Hold named locks to the end of the transaction. Take several in one call, so that none deadlocks.

        SQLite has one lock for all writers, which this takes whatever the names.
        """
        if not self.postgres and not self._writing:
            self.connection.exec_driver_sql("BEGIN IMMEDIATE")
            self._writing = True
        elif self.postgres and (wanted := set(names) - self._held):
            self.run(_LOCK, keys=sorted({zlib.crc32(name.encode()) for name in wanted}))
            self._held |= wanted
        else:
            return
        self.now = self._clock()

    def limit_lock_waits(self, seconds: float) -> None:
        """Fail rather than wait longer for a lock on PostgreSQL. On SQLite, every writer waits for the same one."""
        if self.postgres:
            self.run(_SET_LOCAL, name="lock_timeout", to=f"{seconds}s")

    def start(self, *, writes: bool, durable: bool) -> None:
        self.connection.begin()
        if self.postgres:
            self._driver.autocommit = not writes
        elif writes and self.connection.info.get("durable", True) != durable:
            self.connection.exec_driver_sql(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
            self.connection.info["durable"] = durable

    def wake(self, topic: str) -> None:
        """Once this commits, wake the topic's workers in this process or, if it has none, in every other."""
        self.topics.add(topic)


class Database:
    def __init__(self, url: str, clock: Clock = utc_now) -> None:
        self.url = parse_url(url, "DATABASE_URL")
        self.clock = clock
        self.postgres = self.url.get_backend_name() == "postgresql"
        if self.postgres:
            self.url = self.url.set(drivername="postgresql+psycopg")  # Whichever driver the URL names.
        else:
            _create_private_file(self.url)
        self.engine = create_engine(
            self.url,
            **_driver_options(postgres=self.postgres),
            hide_parameters=True,
            pool_size=8,
            max_overflow=16,
            pool_timeout=10,
            pool_use_lifo=True,
        )
        event.listen(self.engine, "connect", self._configure)
        self._disk_failed_at = -math.inf
        self._sleepers: dict[str, list[threading.Event]] = defaultdict(list)

    def _configure(self, connection: Any, _record: object) -> None:
        if self.postgres:
            with _DEADLINES.limit(connection.fileno(), WRITE_PATIENCE):
                # For when no other replica is left to end a frozen one's session.
                connection.execute("SET idle_in_transaction_session_timeout = '120s'")
                # A blocked database must show as a lost one, and not as silence.
                connection.execute("SET lock_timeout = '15s'; SET timezone = 'UTC'")
                connection.commit()
        else:
            for pragma in _PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")

    @contextmanager
    def begin(
        self, *, lock: bool = True, durable: bool = True, patience: float = WRITE_PATIENCE
    ) -> Iterator[Transaction]:
        """A transaction that writes. With `lock=False` it must call `lock` before its first write.

        Unless `durable`, it does not wait for the disk: a crash may undo it, until any durable one has followed.
        On PostgreSQL it waits all the same if it queued work. A worker outlives the server's crash, and would
        finish whichever new row was given the lost one's id.
        """
        try:
            with self._transaction(patience, writes=True, durable=durable) as tx:
                if lock:
                    tx.lock()
                yield tx
                if self.postgres and not (durable or tx.topics):
                    tx.run(_SET_LOCAL, name="synchronous_commit", to="off")
                if self.postgres and (elsewhere := tx.topics - self._sleepers.keys()):
                    tx.run(_NOTIFY, payload=" ".join(elsewhere))
        except OperationalError as error:
            if _sqlite_code(error) in _DISK_FAULTS:
                self._disk_failed_at = time.monotonic()
            raise
        self._wake(tx.topics)

    def read(self, *, patience: float = READ_PATIENCE) -> AbstractContextManager[Transaction]:
        """For queries alone. It blocks no writer, and each query sees what was committed when it began."""
        return self._transaction(patience, writes=False)

    @contextmanager
    def _transaction(self, patience: float, *, writes: bool, durable: bool = True) -> Iterator[Transaction]:
        with self.engine.connect() as connection:
            tx = Transaction(connection, self.clock, patience)
            tx.start(writes=writes, durable=durable)
            try:
                yield tx
            except BaseException:
                with tx.in_time():
                    connection.rollback()
                raise
            with tx.in_time():
                connection.commit()

    def can_write(self, tx: Transaction) -> bool:
        """False on a PostgreSQL standby, as after a failover, and while SQLite's disk is full or failing.

        A small write can still fit on a disk that refuses messages, so one that succeeds proves nothing.
        """
        if self.postgres:
            return bool(tx.scalar(text("SHOW transaction_read_only")) == "off")
        failed_lately = time.monotonic() - self._disk_failed_at < _DISK_FAULT_SECONDS
        return not failed_lately and shutil.disk_usage(str(self.url.database)).free > _LEAST_FREE_BYTES

    def end_frozen_sessions(self) -> None:
        """A replica that froze inside a transaction must not keep its locks, and with them other people's alerts."""
        if self.postgres:
            with self.read(patience=WRITE_PATIENCE) as tx:
                for (pid,) in tx.execute(_END_FROZEN):
                    log.warning("database.frozen_session_ended pid=%s", pid)

    def subscribe(self, topic: str) -> threading.Event:
        """An event that is set at each wake-up. Wake-ups can be lost, so a worker also polls."""
        self._sleepers[topic].append(woken := threading.Event())
        return woken

    def _wake(self, topics: Sequence[str] | set[str]) -> None:
        for topic in topics:
            for woken in self._sleepers.get(topic, ()):
                woken.set()

    def relay_wake_ups(self, stop: threading.Event) -> None:
        """Pass other processes' wake-ups to this one's workers, until stopped."""
        while self.postgres and not stop.is_set():
            try:
                with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
                    connection.exec_driver_sql(f"LISTEN {_CHANNEL}")
                    driver: Any = connection.connection.driver_connection
                    connection.detach()
                    while not stop.is_set():
                        for notice in driver.notifies(timeout=0.5):
                            self._wake(notice.payload.split())
            except Exception as error:
                log.warning("wake_ups.lost error=%s", describe(error))
                # The pooled connections died with this one. Dropping them spares each a failed request.
                self.engine.dispose()
                stop.wait(1)

    def close(self) -> None:
        self.engine.dispose()


def _driver_options(*, postgres: bool) -> dict[str, Any]:
    """Each driver takes values by position, as `Prepared` gives them."""
    if not postgres:
        return {"connect_args": {"timeout": 30, "isolation_level": None}}
    from psycopg import RawCursor  # Imported here, since it would slow every command on SQLite.

    return {"connect_args": POSTGRES_OPTIONS | {"cursor_factory": RawCursor}, "paramstyle": "numeric_dollar"}


def _create_private_file(url: URL) -> None:
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise CrisisAlertError("DATABASE_URL must name a PostgreSQL database or an SQLite file")
    path = Path(str(url.database))
    try:
        if not path.exists():
            path.touch(mode=0o600)
    except OSError as error:
        raise CrisisAlertError(f"Cannot create the database {path}: {error.strerror}") from None
