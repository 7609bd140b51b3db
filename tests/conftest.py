import os
import shutil
from contextlib import ExitStack

import pytest
from hypothesis import settings as hypothesis

from crisis_alert.detection.encoder.files import OPTIONAL_READERS, BertFolder, base_folder
from crisis_alert.detection.spec import BERT_FOLDER, PACKAGED_MODEL
from crisis_alert.errors import CrisisAlertError
from crisis_alert.settings import Settings
from crisis_alert.store.database import Database
from migrations import migrate
from tests.support.clinic import Clinic
from tests.support.people import Person
from tests.support.postgres import Postgres, find_binaries
from tests.support.servers import Server
from tests.support.slack import SlackStandIn

hypothesis.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def no_real_settings(tmp_path_factory):
    """A developer's own variables, .env or crisis-alert.toml must never send a test to a real service."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.upper().startswith("CRISIS_ALERT_")]:
            patch.delenv(name)
        patch.chdir(tmp_path_factory.mktemp("home"))
        yield


@pytest.fixture(scope="session")
def need():
    """`need(found, reason)` skips a test whose program is missing. In CI it fails instead."""

    def need(found, reason):
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
        return found

    return need


@pytest.fixture(scope="session")
def encoder(need):
    """The shipped model's base encoders are downloaded if they are not cached. Returns the quick reader's."""
    try:
        for name in OPTIONAL_READERS:
            base_folder(BertFolder.read(PACKAGED_MODEL / BERT_FOLDER / name).manifest.base)
        return base_folder(BertFolder.read(PACKAGED_MODEL / BERT_FOLDER).manifest.base)
    except CrisisAlertError as error:
        return need(None, str(error))


@pytest.fixture(scope="session")
def postgres(need):
    need(find_binaries(), "PostgreSQL is not installed (no initdb)")
    with Postgres() as server:
        yield server


def _migrated(url):
    db = Database(url)
    migrate(db)
    db.close()
    return url


@pytest.fixture(scope="session")
def postgres_template(postgres):
    return _migrated(postgres.create_database()).rpartition("/")[2]


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    return _migrated(f"sqlite:///{tmp_path_factory.mktemp('template') / 'template.db'}").removeprefix("sqlite:///")


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty, migrated database. A test runs on both kinds unless it parametrizes this indirectly."""
    if request.param == "sqlite":
        yield f"sqlite:///{shutil.copy(request.getfixturevalue('sqlite_template'), tmp_path / 'clinic.db')}"
    else:
        postgres = request.getfixturevalue("postgres")
        yield (url := postgres.create_database(request.getfixturevalue("postgres_template")))
        postgres.drop_database(url)


@pytest.fixture
def slack():
    with SlackStandIn() as server:
        yield server


@pytest.fixture
def receiver():
    """Stands in for a pager, a webhook's endpoint or a heartbeat service."""
    with Server() as server:
        yield server


@pytest.fixture
def open_clinic(database_url, slack):
    """Call it with settings. The defaults are `lasso`, the Slack stand-in and no random sample."""
    with ExitStack() as stack:

        def open_clinic(**settings):
            defaults = {"pipeline": "lasso", "slack": slack.settings(), "sample_share": 0}
            return Clinic(Settings(database_url=database_url, **defaults | settings), slack, stack)

        yield open_clinic


@pytest.fixture
def clinic(open_clinic):
    return open_clinic()


@pytest.fixture
def person():
    with ExitStack() as stack:
        yield lambda clinic, role, name: stack.enter_context(Person(clinic, role, name)).sign_in()


@pytest.fixture
def ana(clinic, person):
    return person(clinic, "specialist", "ana")


@pytest.fixture
def ben(clinic, person):
    return person(clinic, "specialist", "ben")


@pytest.fixture
def admin(clinic, person):
    return person(clinic, "admin", "root")


@pytest.fixture
def viewer(clinic, person):
    return person(clinic, "viewer", "vic")
