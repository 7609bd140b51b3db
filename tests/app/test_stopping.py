import subprocess
import sys

import pytest

from crisis_alert.threads import MODEL_THREAD

STOPS_WHILE_A_MODEL_RUNS = """
import sys, threading
import numpy, onnx.parser, onnxruntime
from app.cli import main

graph = '<ir_version: 9, opset_import: ["" : 20]> g (float[64, 64] x) => (float[64, 64] y) { y = MatMul(x, x) }'
session = onnxruntime.InferenceSession(onnx.parser.parse_model(graph).SerializeToString())

def run(inputs={"x": numpy.ones((64, 64), "float32")}):
    while True:
        session.run(None, inputs)

threading.Thread(target=run, name=sys.argv.pop(), daemon=True).start()
main()
"""


@pytest.mark.parametrize(("option", "status"), [("--version", 0), ("--unknown", 2)])
def test_the_program_ends_with_its_own_status_while_a_thread_is_inside_onnx_runtime(option, status):
    pytest.importorskip("onnx")
    done = subprocess.run([sys.executable, "-c", STOPS_WHILE_A_MODEL_RUNS, option, MODEL_THREAD], capture_output=True)
    assert done.returncode == status
    assert done.stdout or done.stderr
