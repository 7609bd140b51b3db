"""The manual's advice on PostgreSQL: a role with few rights, and TLS."""

import re
import shutil
import subprocess
from pathlib import Path
from uuid import uuid4

import httpx
import psycopg
import pytest

from app.doctor import Doctor
from crisis_alert.settings import Settings
from tests.support.clinic import CRISIS
from tests.support.postgres import Postgres
from tests.support.program import Program, run
from tests.support.servers import eventually

MANUAL = Path(__file__).parents[2] / "docs" / "operating.md"


@pytest.fixture(scope="module")
def server(postgres):
    """A server of its own, with a certificate for 127.0.0.1, that takes the service's role over TLS only."""
    with Postgres() as server:
        data = server.folder / "data"
        make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=db -addext subjectAltName=IP:127.0.0.1"
        for name in ("server", "stranger"):
            files = ["-keyout", data / f"{name}.key", "-out", data / f"{name}.crt"]
            subprocess.run([*make.split(), *files], check=True, capture_output=True)
        if server.user:
            shutil.chown(data / "server.key", server.user)
        (data / "pg_hba.conf").write_text("host all postgres 127.0.0.1/32 trust\nhostssl all all 127.0.0.1/32 trust\n")
        server.run("ALTER SYSTEM SET ssl = on")
        server.stop()
        server.start()
        yield server


def service_url(server, certificate):
    tls = f"sslmode=verify-full&sslrootcert={server.folder / 'data' / certificate}"
    return f"postgresql://crisis_service@127.0.0.1:{server.port}/postgres?{tls}"


def test_the_service_works_over_tls_on_a_role_that_cannot_rewrite_history(server, tmp_path, slack):
    assert run("migrate", folder=tmp_path, database_url=server.url()).returncode == 0
    server.run(re.search(r"```sql\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1])
    url = service_url(server, "server.crt")
    settings = {"database_url": url, "pipeline": "lasso", "slack": slack.settings(), "retention_days": 30}
    headers = {}
    for role in ("ingest", "admin"):
        token = run("token", "create", f"{role}-1", "--role", role, folder=tmp_path, **settings).stdout
        headers[role] = {"Authorization": f"Bearer {token.strip()}"}

    with Program("serve", tmp_path, settings) as program:
        program.wait_until_ready("lasso")
        message = {"id": "1", "patient_id": "p", "text": CRISIS}
        httpx.post(f"{program.url}/v1/messages", json=message, headers=headers["ingest"]).raise_for_status()
        eventually(lambda: slack.cards)
        for path, body in (("labels", {"message_id": "1", "label": "not_crisis"}), ("erasures", {"patient_id": "p"})):
            httpx.post(f"{program.url}/v1/{path}", json=body, headers=headers["admin"]).raise_for_status()
        assert program.terminate() == 0
    assert "permission denied" not in (server.folder / "log").read_text()

    subprocess.run([server.bin / "pg_dump", "--file", tmp_path / "backup", url], check=True)
    for statement in ("DELETE FROM audit", "TRUNCATE labels", "DROP TRIGGER append_only ON audit", "DROP TABLE alerts"):
        with psycopg.connect(url) as connection, pytest.raises(psycopg.errors.InsufficientPrivilege):
            connection.execute(statement)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ("REVOKE ALL ON channels FROM {}", "this role cannot use channels"),
        ("REVOKE ALL ON alembic_version FROM {}", "permission denied for table alembic_version"),
        ("ALTER ROLE {} SET default_transaction_read_only = on", "it takes no writes"),
    ],
)
def test_the_doctor_fails_a_role_that_cannot_do_the_work(server, tmp_path, change, fault):
    assert run("migrate", folder=tmp_path, database_url=server.url()).returncode == 0
    role = f"role_{uuid4().hex}"
    server.run(f"CREATE ROLE {role} LOGIN; GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}; {change.format(role)}")
    url = service_url(server, "server.crt").replace("crisis_service", role)
    assert fault in dict(Doctor(Settings(database_url=url, pipeline="lasso")).examine())["database"].text


@pytest.mark.parametrize("option", ["password=hunter2", "password=hunter2&pgbouncer=true"])
def test_a_wrong_url_gets_one_line_without_its_password(server, tmp_path, option):
    url = f"postgresql+psycopg2://postgres@127.0.0.1:{server.port}/absent?{option}"
    (line,) = run("token", "list", folder=tmp_path, database_url=url).stderr.splitlines()
    assert "Cannot use the database" in line and "hunter2" not in line


def test_a_server_with_another_certificate_is_refused(server, tmp_path):
    result = run("migrate", folder=tmp_path, database_url=service_url(server, "stranger.crt"))
    assert result.returncode == 1
    assert "certificate verify failed" in result.stderr
