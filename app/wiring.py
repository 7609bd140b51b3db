"""Opens the database for a command."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.exc import DatabaseError

from app.settings import load_settings
from crisis_alert.errors import CrisisAlertError
from crisis_alert.people.actor import Actor
from crisis_alert.settings import Settings
from crisis_alert.store.database import Database, is_unusable
from migrations import migrate

COMMAND_LINE = Actor("cli", "command line")


class DatabaseUnusableError(CrisisAlertError):
    pass


@contextmanager
def open_database(settings: Settings | None = None, *, upgrade: bool = False) -> Iterator[Database]:
    """The configured database, created if it is new. An older schema is refused, unless `upgrade` is set."""
    db = Database((settings or load_settings()).database_url.get_secret_value())
    try:
        migrate(db, upgrade=upgrade)
        yield db
    except DatabaseError as error:
        if not is_unusable(error):
            raise
        cause, place = str(error.orig).partition("\n")[0], db.url.set(query={})  # The query may hold a password.
        raise DatabaseUnusableError(f"Cannot use the database {place.render_as_string()}: {cause}") from None
    finally:
        db.close()
