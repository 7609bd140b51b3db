"""An OpenID provider that checks PKCE and the client's secret, and whose answers a test can spoil."""

import base64
import hashlib
import secrets
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.servers import Answer, Server

KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))
CLIENT_SECRET = "client-secret-of-the-test"


class ProviderStandIn(Server):
    def __init__(self):
        super().__init__()
        self.claims, self.userinfo, self.token_answer = {}, {}, {}
        self.key, self.algorithm = KEY, "RS256"
        self.secrets = [CLIENT_SECRET]
        self._codes = {}

    def settings(self, **more):
        return {"issuer": self.url, "client_id": "clinic", "client_secret": CLIENT_SECRET, **more}

    def answer(self, request):
        address = urlsplit(request.path)
        match address.path:
            case "/.well-known/openid-configuration":
                endpoints = {
                    f"{name}_endpoint": f"{self.url}/{name}" for name in ("authorization", "token", "userinfo")
                }
                return Answer(200, {"issuer": self.url, "jwks_uri": f"{self.url}/keys", **endpoints})
            case "/keys":
                return Answer(200, {"keys": [jwt.algorithms.RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True)]})
            case "/authorization":
                self._codes[code := secrets.token_hex()] = asked = dict(parse_qsl(address.query))
                self.secrets.append(code)
                query = urlencode({"code": code, "state": asked["state"]})
                return Answer(302, headers={"Location": f"{asked['redirect_uri']}?{query}"})
            case "/token":
                return self._exchange(request)
            case "/userinfo":
                return Answer(200, {"sub": self.claims["sub"], **self.userinfo})
        return Answer(404)

    def _exchange(self, request):
        if request.headers["Authorization"] != f"Basic {base64.b64encode(f'clinic:{CLIENT_SECRET}'.encode()).decode()}":
            return Answer(401, {"error": "invalid_client"})
        form = dict(parse_qsl(request.body.decode()))
        asked = self._codes.pop(form["code"], {})
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
        if (asked.get("code_challenge"), asked.get("redirect_uri")) != (challenge.decode(), form["redirect_uri"]):
            return Answer(400, {"error": "invalid_grant", "error_description": form["code"]})
        now = int(time.time())
        claims = {"iss": self.url, "aud": "clinic", "iat": now, "exp": now + 300, "nonce": asked["nonce"]}
        tokens = {
            "access_token": secrets.token_hex(),
            "id_token": jwt.encode(claims | self.claims, self.key and jwt.Key.load(self.key, "RS256"), self.algorithm),
        }
        self.secrets += tokens.values()
        answer = {"token_type": "Bearer", **tokens, **self.token_answer}
        return Answer(200, {name: value for name, value in answer.items() if value is not None})
