"""PostgreSQL plans by statistics, which a sudden backlog outdates. One batch must still not read the whole of it."""

import pytest
from sqlalchemy import text

from crisis_alert.triage import conversations, messages, pending
from crisis_alert.triage.incoming import Message
from tests.support.clinic import ROUTINE

BACKLOG = 10_000
READ = text("SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relname ~ '(pending|messages)'")


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
@pytest.mark.parametrize("analysed_while_empty", [False, True])
@pytest.mark.parametrize("newest_first", [False, True])
def test_a_batch_reads_a_small_part_of_a_backlog(clinic, analysed_while_empty, newest_first):
    with clinic.db.begin() as tx:
        if analysed_while_empty:
            tx.execute(text("ANALYZE"))
        messages.store(tx, [Message(f"m{n}", f"p{n // 3}", ROUTINE, tx.now) for n in range(BACKLOG)])

    with clinic.db.begin() as tx:
        before = tx.scalar(READ)
        batch = pending.lease(tx, long=False, newest_first=newest_first, limit=20)
        turns = conversations.turns(tx, [row.message_id for row in batch])
        assert len(turns) == 20
        assert 20 <= tx.scalar(READ) - before < BACKLOG / 10
