"""A prepared statement stores, finds and fails as SQLAlchemy's own execution does."""

from datetime import UTC, timedelta, timezone

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import bindparam, delete, insert, select, text, update
from sqlalchemy.exc import IntegrityError, OperationalError

from crisis_alert.store.database import Database
from crisis_alert.store.prepared import Prepared, insert_new, one_of
from crisis_alert.store.schema import messages

ADD = Prepared(insert_new(messages).returning(messages.c.id))
CHANGE = Prepared(update(messages).where(messages.c.id == bindparam("row")))
FIND = Prepared(select(messages).where(one_of(messages.c.external_id, "names")).order_by(messages.c.id))
STORABLE = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)
MOMENTS = st.datetimes(timezones=st.sampled_from([UTC, timezone(timedelta(hours=-7))])).filter(
    lambda moment: 1970 < moment.year < 3000
)
VALUES = st.fixed_dictionaries(
    {
        "text": STORABLE,
        "attributes": st.dictionaries(st.text(st.characters(), max_size=4), st.text(max_size=4), max_size=2),
        "form": st.none() | st.just({"items": [1, None]}),
        "probability": st.none() | st.floats(0, 1),
        "passed_filter": st.none() | st.booleans(),
        "sent_at": MOMENTS,
        "erased_at": st.none() | MOMENTS,
    }
)


@pytest.fixture
def db(database_url):
    yield (db := Database(database_url))
    db.close()


def constants(tx):
    return {"system": "emr", "patient_id": "p", "kind": "live", "digest": "", "received_at": tx.now}


@settings(max_examples=20, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(STORABLE, st.tuples(VALUES, VALUES), min_size=1, max_size=3))
def test_any_rows_come_back_as_they_went_in(db, rows):
    with db.begin() as tx:
        tx.execute(delete(messages))
        firsts = [{"external_id": name, **first} for name, (first, _) in rows.items()]
        added = tx.run_each(ADD, firsts, **constants(tx))
        assert tx.run_each(ADD, firsts, **constants(tx)) == []
        for version in (0, 1):
            found = tx.run(FIND, names=tuple(rows))
            assert found == [tuple(row) for row in tx.execute(select(messages).order_by(messages.c.id))]
            for row, versions in zip(found, rows.values(), strict=True):
                assert versions[version].items() <= row._asdict().items()
            seconds = zip(added, rows.values(), strict=True)
            tx.run_each(CHANGE, [{"row": row.id, **second} for row, (_, second) in seconds])
        assert [len(tx.run(FIND, names=list(rows)[:count])) for count in (0, 1)] == [0, 1]


def test_every_value_of_a_list_counts_also_inside_a_subquery(db):
    named = select(messages.c.id).where(one_of(messages.c.external_id, "names"))
    with db.begin() as tx:
        rows = [{"external_id": name} for name in "abc"]
        tx.run_each(ADD, rows, text="", attributes={}, sent_at=tx.now, **constants(tx))
        erase = Prepared(delete(messages).where(messages.c.id.in_(named)).returning(messages.c.external_id))
        assert sorted(tx.run(erase, names=["a", "c"])) == [("a",), ("c",)]


def test_a_refused_row_is_an_sqlalchemy_error_that_holds_no_value(db):
    with pytest.raises(IntegrityError) as refused, db.begin() as tx:
        row = {"external_id": "m", "text": "zebra", "attributes": {}, "sent_at": tx.now}
        tx.run_each(Prepared(insert(messages)), [row, row], **constants(tx))
    assert "zebra" not in str(refused.value)


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_one_call_fails_after_the_connections_are_lost_and_the_next_works(db):
    with db.read(), db.read():
        pass
    other = Database(db.url.render_as_string())
    with other.read() as tx:
        ours = "datname = current_database() AND pid != pg_backend_pid()"
        tx.execute(text(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {ours}"))
    other.close()
    with pytest.raises(OperationalError), db.read() as tx:
        tx.run(FIND, names=["m"])
    with db.read() as tx:
        assert tx.run(FIND, names=["m"]) == []
