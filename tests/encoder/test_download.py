"""A first start says how far its download has come, also with no terminal to draw a bar on."""

from hashlib import sha1

from tests.support.program import Program
from tests.support.servers import Answer, eventually

MEGABYTES = 30


def hub(request):
    revision, name = request.path.split("/")[-2:]
    content = bytes(MEGABYTES * 10**6 if name == "model.safetensors" else 10)
    return Answer(200, content, {"ETag": sha1(name.encode()).hexdigest(), "X-Repo-Commit": revision})


def test_the_log_shows_the_download_while_the_lasso_alerts(receiver, tmp_path):
    receiver.answer = hub
    variables = {"HF_ENDPOINT": receiver.url, "HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "0"}
    with Program("serve", tmp_path, {}, variables) as program:
        program.wait_until_ready("lasso")
        eventually(lambda: f"file=model.safetensors mb={MEGABYTES}/{MEGABYTES}" in program.log.read_text())
    assert "encoder.downloading name=sentence-transformers/" in program.log.read_text()
    assert f"file=model.safetensors mb=10/{MEGABYTES}" in program.log.read_text()
