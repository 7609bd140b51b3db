"""Statements that every message passes through. Each is compiled once, and then goes straight to the driver.

SQLAlchemy's own work on each call and each row costs more than the database's.
"""

import json
from collections import namedtuple
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from sqlalchemy import (
    ARRAY,
    JSON,
    BindParameter,
    ColumnElement,
    Connection,
    Dialect,
    Select,
    Table,
    Text,
    UpdateBase,
    bindparam,
    cast,
    column,
    func,
    select,
)
from sqlalchemy.dialects import postgresql
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql import visitors
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

Values = Mapping[str, Any]
_Slot = tuple[int, str, Callable[[Any], Any] | None]
"""A parameter's position, its name, and what converts its value for the driver."""
_DOUBLE = 701
"""PostgreSQL's number for the only kind of fraction that the tables hold."""


class Prepared:
    """For `Transaction.run`. Its SQL is fixed, so it takes a list through `one_of`, and not through `in_`.

    An insert or an update sets the columns that it is given values for.
    """

    def __init__(self, statement: Select[*tuple[Any, ...]] | UpdateBase) -> None:
        self._statement = statement
        self._lists = [each.parameter for each in visitors.iterate(statement) if isinstance(each, _OneOf)]
        self._compiled: dict[object, _Compiled] = {}

    def run(self, connection: Connection, rows: Sequence[Values], shared: Values) -> list[Any]:
        dialect = connection.dialect
        if len(rows) == 1:
            rows, shared = [{}], {**rows[0], **shared}
        single = len(rows) == 1 and all(len(shared[name]) == 1 for name in self._lists)
        if not (compiled := self._compiled.get(key := (dialect.name, tuple(rows[0]), tuple(shared), single))):
            compiled = self._compiled[key] = _Compiled(self._statement, dialect, *key[1:])
        try:
            return compiled.run(connection, rows, shared)
        except dialect.loaded_dbapi.Error as error:
            if lost := dialect.is_disconnect(error, connection.connection, None):
                connection.invalidate()
                connection.engine.dispose()  # The pooled connections are likely to have died with this one.
            raise DBAPIError.instance(
                None, None, error, dialect.loaded_dbapi.Error, connection_invalidated=lost
            ) from error


class _Compiled:
    def __init__(self, statement: Any, dialect: Dialect, varying: Sequence[str], shared: Sequence[str], single: bool):
        """`single` says that there is one row, and one value in each list."""
        self._single, postgres = single, dialect.name == "postgresql"
        # A plan for several rows that PostgreSQL kept from when the table was small would go on reading all of it.
        self._options = {"prepare": False} if postgres and not (single or statement.is_insert) else {}
        self._as_json = _RowsAsJson(statement, varying, shared) if varying and postgres else None
        names = [_RowsAsJson.NAME, *shared] if self._as_json else [*varying, *shared]
        statement = self._as_json.statement if self._as_json else statement
        compiled = _with_parameters(statement, _inline_constant).compile(
            dialect=dialect, column_keys=names, compile_kwargs={"single": single}
        )
        rendered = compiled.construct_expanded_state(dict.fromkeys(names))
        self._sql, self._constants = rendered.statement, list(rendered.positional_parameters)
        slots: list[_Slot] = [
            (at, name, compiled.binds[name].type.dialect_impl(dialect).bind_processor(dialect))
            for at, name in enumerate(rendered.positiontup)
        ]
        self._varying = [slot for slot in slots if slot[1] in varying]
        self._shared = [slot for slot in slots if slot[1] in names and slot[1] not in varying]
        columns = statement.exported_columns
        readers = [each.type.dialect_impl(dialect).result_processor(dialect, _DOUBLE) for each in columns]
        self._readers = [(at, read) for at, read in enumerate(readers) if read]
        self._returns_rows = bool(readers)
        self._record = partial(tuple.__new__, namedtuple("Record", columns.keys(), rename=True))

    def run(self, connection: Connection, rows: Sequence[Values], shared: Values) -> list[Any]:
        cursor = connection.info.get(self) or connection.connection.cursor()
        if self._single:
            # psycopg works out how to convert values once for each cursor. One that holds many rows is not kept.
            connection.info[self] = cursor
        if self._as_json:
            rows, shared = [{}], {**self._as_json.values(rows), **shared}
        values = self._constants.copy()
        found: list[list[Any]] = []
        _fill(values, self._shared, shared)
        for row in rows:
            _fill(values, self._varying, row)
            cursor.execute(self._sql, values, **self._options)
            if self._returns_rows:
                found += map(list, cursor.fetchall())
        for at, read in self._readers:
            for result in found:
                result[at] = read(result[at])
        return list(map(self._record, found))


def _fill(values: list[Any], slots: Iterable[_Slot], given: Values) -> None:
    for at, name, convert in slots:
        values[at] = convert(given[name]) if convert else given[name]


def _with_parameters(statement: Any, replacement: Callable[[BindParameter[Any]], Any]) -> Any:
    def replace(element: Any, **_: Any) -> Any:
        return replacement(element) if isinstance(element, BindParameter) else None

    return visitors.replacement_traverse(statement, {}, replace)


def _inline_constant(parameter: BindParameter[Any]) -> Any:
    """PostgreSQL plans a statement anew at each call if a better plan may follow from its values, as from a limit."""
    return None if parameter.required else parameter.render_literal_execute()


class _RowsAsJson:
    """An insert or an update that takes all its rows as one value, and so in one exchange with PostgreSQL."""

    NAME = "rows_as_json"

    def __init__(self, statement: Any, varying: Sequence[str], shared: Sequence[str]) -> None:
        types = {each.key: each.type for each in visitors.iterate(statement) if isinstance(each, BindParameter)}
        types |= {each.name: each.type for each in statement.table.c}
        # These travel as text, which PostgreSQL passes on unread.
        self._documents = [name for name in varying if isinstance(types[name], JSON)]
        columns = (column(name, Text if name in self._documents else types[name]) for name in varying)
        rows = func.json_to_recordset(cast(bindparam(self.NAME, type_=Text), JSON)).table_valued(*columns)
        given = {each.name: cast(each, types[each.name]) for each in rows.render_derived(with_types=True).c}
        if statement.is_insert:
            values = select(*given.values(), *(bindparam(name, type_=types[name]) for name in shared))
            self.statement = statement.from_select([*varying, *shared], values)
        else:
            joined = _with_parameters(statement, lambda parameter: given.get(parameter.key))
            self.statement = joined.values({name: given[name] for name in varying if name in statement.table.c})

    def values(self, rows: Sequence[Values]) -> Values:
        for name in self._documents:
            rows = [row if row[name] is None else {**row, name: json.dumps(row[name])} for row in rows]
        return {self.NAME: json.dumps(rows, default=datetime.isoformat, ensure_ascii=False)}


def insert_new(table: Table) -> postgresql.Insert:
    """An insert that passes over the rows that are there already. SQLite spells it as PostgreSQL does."""
    return postgresql.insert(table).on_conflict_do_nothing()


def one_of(value: ColumnElement[Any], parameter: str) -> ColumnElement[bool]:
    """Whether the value is in the list that is given as this parameter."""
    values = bindparam(parameter, type_=ARRAY(value.type).with_variant(JSON(), "sqlite"))
    return _OneOf(value, values).as_comparison(1, 2)


class _OneOf(FunctionElement[bool]):
    inherit_cache = True

    @property
    def parameter(self) -> str:
        return str(list(self.clauses)[1].key)


@compiles(_OneOf)
def _one_of_sql(element: _OneOf, compiler: SQLCompiler, **options: Any) -> str:
    value, values = (compiler.process(clause, **options) for clause in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"{value} IN (SELECT value FROM json_each({values}))"
    return f"{value} = ({values})[1]" if options.get("single") else f"{value} = ANY({values})"
