"""A far side whose certificate comes from the clinic's own authority."""

import ssl
import subprocess

import httpx
import pytest

from crisis_alert.integrations.http import Failure, SendError, request
from tests.support.servers import Server

MAY_SIGN = "-addext keyUsage=keyCertSign"


@pytest.fixture
def post(tmp_path, monkeypatch):
    def certificate(name, options):
        key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key"
        command = f"openssl req -x509 {key} -out {name}.pem -subj /CN={name} {options}"
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)

    def post(authority=MAY_SIGN, address="127.0.0.1", trusted=True):
        certificate("authority", authority)
        signed = "-CA authority.pem -CAkey authority.key -addext basicConstraints=CA:false"
        certificate("server", f"{signed} -addext subjectAltName=IP:{address}")
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
        if trusted:
            monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
        with Server(tls) as server, httpx.Client() as client:
            return request(client, "POST", server.url)

    return post


def test_the_authority_in_ssl_cert_file_is_trusted(post):
    assert post().status_code == 202


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"trusted": False}, "unable to get local issuer certificate"),
        ({"authority": ""}, "CA cert does not include key usage extension"),
        ({"address": "127.0.0.2"}, "IP address mismatch"),
    ],
)
def test_a_refused_certificate_names_its_fault_and_is_tried_again(post, fault, cause):
    with pytest.raises(SendError) as raised:
        post(**fault)
    assert (raised.value.code, raised.value.failure) == (f"TLS certificate refused: {cause}", Failure.RETRY)
