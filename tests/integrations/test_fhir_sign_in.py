"""Client credentials and SMART backend services."""

import time
from urllib.parse import parse_qsl

import jwt
import pytest
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from pydantic import ValidationError

from crisis_alert.errors import CrisisAlertError
from crisis_alert.integrations.fhir.server import FhirServer
from crisis_alert.settings import FhirSettings
from tests.support.servers import Answer

SECRET = {"client_id": "us", "client_secret": "secret"}


class Guarded:
    """Puts the stand-in behind OAuth. Only the newest token works."""

    def __init__(self, fhir):
        self.fhir, self.forms, self.lifetime = fhir, [], 300
        self.token_url = f"{fhir.url}/token"
        self.accepts = lambda form, request: form.get("client_secret") == "secret"
        fhir.add(id="one")
        fhir.fault = self

    def __call__(self, request, proceed):
        if request.path.endswith("/.well-known/smart-configuration"):
            return Answer(200, {"token_endpoint": self.token_url})
        if request.path == "/token":
            if not self.accepts(form := dict(parse_qsl(request.body.decode())), request):
                return Answer(401)
            self.forms.append(form)
            return Answer(200, {"access_token": f"t{len(self.forms)}", "expires_in": self.lifetime})
        return proceed() if request.headers["Authorization"] == f"Bearer t{len(self.forms)}" else Answer(401)

    def reader(self, **settings):
        server = FhirServer(FhirSettings(**self.fhir.settings(**settings)))
        return lambda: server.read("Communication", "one")["id"]


@pytest.fixture
def oauth(fhir):
    return Guarded(fhir)


def test_a_token_is_reused_until_the_server_revokes_it(oauth):
    read = oauth.reader(**SECRET, scope="user/*.read")
    assert (read(), read()) == ("one", "one")
    assert oauth.forms == [{"grant_type": "client_credentials", "scope": "user/*.read", **SECRET}]
    oauth.forms.append("revoked")
    assert read() == "one"


def test_an_expired_token_is_renewed_before_it_is_used(oauth):
    oauth.lifetime = 0
    read = oauth.reader(**SECRET, token_url=oauth.token_url)
    assert (read(), read()) == ("one", "one")
    assert [request.method for request in oauth.fhir.requests] == ["POST", "GET"] * 2


def test_a_server_that_wants_basic_authentication_gets_it(oauth):
    oauth.accepts = lambda form, request: request.headers["Authorization"] == "Basic dXM6c2VjcmV0"
    assert oauth.reader(**SECRET)() == "one"


def test_a_wrong_secret_is_named_as_a_fault_in_signing_in(oauth):
    with pytest.raises(CrisisAlertError, match=r"^signing in: HTTP 401$"):
        oauth.reader(client_id="us", client_secret="wrong")()


def test_a_token_url_on_another_host_gets_nothing_until_it_is_configured(oauth, receiver):
    oauth.token_url = receiver.url
    with pytest.raises(CrisisAlertError, match="FHIR__TOKEN_URL"):
        oauth.reader(**SECRET)()
    assert receiver.requests == []


@pytest.mark.parametrize("algorithm", ["RS384", "ES384"])
def test_smart_backend_sends_a_fresh_signed_assertion(oauth, tmp_path, algorithm):
    key = rsa.generate_private_key(65537, 2048) if algorithm == "RS384" else ec.generate_private_key(ec.SECP384R1())
    path = tmp_path / "key.pem"
    path.write_bytes(key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()))
    oauth.accepts, oauth.lifetime = lambda *_: True, 0
    read = oauth.reader(client_id="us", private_key_file=path, key_id="k1")
    assert (read(), read()) == ("one", "one")

    assertions = [form["client_assertion"] for form in oauth.forms]
    checks = {"audience": oauth.token_url, "issuer": "us", "subject": "us"}
    first, second = (jwt.decode(it, jwt.Key.load(key.public_key(), algorithm), **checks) for it in assertions)
    assert first["jti"] != second["jti"] and first["exp"] <= time.time() + 300
    assert jwt.get_unverified_header(assertions[0])["kid"] == "k1"
    assert oauth.forms[0]["scope"] == "system/Communication.rs"
    assert oauth.forms[0]["client_assertion_type"] == "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"


@pytest.mark.parametrize("name", ["missing.pem", "notes.txt"])
def test_a_bad_key_file_is_refused_at_the_start(oauth, tmp_path, name):
    (tmp_path / "notes.txt").write_text("no key")
    with pytest.raises(CrisisAlertError, match="FHIR__PRIVATE_KEY_FILE"):
        oauth.reader(client_id="us", private_key_file=tmp_path / name, key_id="k1")


@pytest.mark.parametrize(
    "settings", [{"client_id": "us"}, {"client_secret": "s"}, {"token": "t", **SECRET}, {"key_id": "k"}]
)
def test_half_or_double_credentials_are_refused(settings):
    with pytest.raises(ValidationError):
        FhirSettings(base_url="https://emr.example", **settings)
