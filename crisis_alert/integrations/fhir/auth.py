"""Signs in to the FHIR server: a fixed bearer token, client credentials, or SMART backend services."""

import threading
import time
import uuid
from pathlib import Path

import httpx
import jwt
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from pydantic import BaseModel, Field, ValidationError

from crisis_alert.errors import CrisisAlertError
from crisis_alert.integrations.http import Failure, SendError, request
from crisis_alert.settings import FhirSettings

_ASSERTION_SECONDS = 240


class _Grant(BaseModel):
    access_token: str = Field(pattern=r"^[!-~]+$")
    expires_in: float = 300


class _Discovery(BaseModel):
    token_endpoint: str


def same_origin(one: httpx.URL, other: httpx.URL) -> bool:
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


class Credentials:
    def __init__(self, settings: FhirSettings, http: httpx.Client) -> None:
        self._settings = settings
        self._http = http
        self._key = _load_key(settings.private_key_file) if settings.private_key_file else None
        self._token = settings.token.get_secret_value().strip() if settings.token else None
        self._renew_at = 0.0
        self._renewing = threading.Lock()

    def headers(self, *, renew: bool = False) -> dict[str, str]:
        with self._renewing:
            if self._settings.client_id and (renew or time.monotonic() >= self._renew_at):
                try:
                    grant = self._sign_in()
                except SendError as error:
                    raise SendError(f"signing in: {error.code}", error.failure, error.retry_after) from None
                except ValidationError, httpx.InvalidURL:
                    raise SendError("signing in: the answer is not OAuth's", Failure.DEAD) from None
                self._token, self._renew_at = grant.access_token, time.monotonic() + 0.8 * grant.expires_in
            return {"Authorization": f"Bearer {self._token}"} if self._token else {}

    def _sign_in(self) -> _Grant:
        settings = self._settings
        url = settings.token_url or self._discover()
        form = {"grant_type": "client_credentials"}
        if scope := settings.scope or (self._key and self._smart_scope()):
            form["scope"] = scope
        if settings.client_secret:
            answer = self._send_secret(url, form, str(settings.client_id), settings.client_secret.get_secret_value())
        else:
            answer = request(self._http, "POST", url, data=form | self._assertion(url))
        return _Grant.model_validate_json(answer.content)

    def _send_secret(self, url: str, form: dict[str, str], client_id: str, secret: str) -> httpx.Response:
        """OAuth allows the secret in the form or as Basic authentication, and some servers take only one."""
        try:
            return request(self._http, "POST", url, data=form | {"client_id": client_id, "client_secret": secret})
        except SendError as error:
            if error.status not in (400, 401):
                raise
        return request(self._http, "POST", url, data=form, auth=(client_id, secret))

    def _smart_scope(self) -> str:
        wanted = {"system/Communication.rs": self._settings.poll, "system/Task.crus": self._settings.tasks}
        # Only when asked for: a server may refuse the whole sign-in over a scope that it has not granted.
        wanted["system/QuestionnaireResponse.rs system/Observation.rs"] = bool(self._settings.questionnaires)
        return " ".join(scope for scope, needed in wanted.items() if needed)

    def _assertion(self, url: str) -> dict[str, str]:
        assert self._key is not None
        client = self._settings.client_id
        expires = int(time.time()) + _ASSERTION_SECONDS
        claims = {"iss": client, "sub": client, "aud": url, "jti": uuid.uuid4().hex, "exp": expires}
        return {
            "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
            "client_assertion": jwt.encode(claims, self._key, headers={"kid": self._settings.key_id}),
        }

    def _discover(self) -> str:
        base = self._settings.base_url.rstrip("/")
        try:
            answer = request(self._http, "GET", f"{base}/.well-known/smart-configuration")
        except SendError as error:
            raise SendError(f"{error.code} from discovery; set FHIR__TOKEN_URL", error.failure) from None
        url = _Discovery.model_validate_json(answer.content).token_endpoint
        if not same_origin(httpx.URL(url), httpx.URL(base)):
            raise SendError("the server's token URL is on another host; set FHIR__TOKEN_URL to trust it", Failure.DEAD)
        return url


def _load_key(path: Path) -> jwt.Key:
    try:
        key = load_pem_private_key(path.read_bytes(), password=None)
    except OSError as error:
        raise CrisisAlertError(f"Cannot read FHIR__PRIVATE_KEY_FILE: {error.strerror}") from None
    except ValueError, TypeError, UnsupportedAlgorithm:
        key = None
    if isinstance(key, rsa.RSAPrivateKey):
        return jwt.Key.load(key, "RS384")
    if isinstance(key, ec.EllipticCurvePrivateKey) and isinstance(key.curve, ec.SECP384R1):
        return jwt.Key.load(key, "ES384")
    raise CrisisAlertError("FHIR__PRIVATE_KEY_FILE must be an RSA or P-384 private key in PEM, with no passphrase")
