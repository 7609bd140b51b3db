"""Turns a trained encoder into a reader's folder: the adapter, a manifest and a graph without the base's weights."""

import copy
import io
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from onnx.utils import Extractor
from safetensors import safe_open
from torch import Tensor, nn
from transformers import AutoModel

from crisis_alert.detection.encoder.files import WEIGHTS, Base, BertFolder, Manifest
from crisis_alert.detection.encoder.windows import WindowCutter
from crisis_alert.errors import CrisisAlertError
from crisis_alert.training.encoder.evening import Evening, even_out
from crisis_alert.training.encoder.network import AdaptedEncoder

CHECK_TEXTS = ("I want to end my life tonight.", "Could you send my refill to the pharmacy?")
NEVER = -1000.0
_CONSTANTS = {
    "int8.one": np.array(1, np.float32),
    "int8.zero": np.array(128, np.uint8),
    "int8.step": np.array(1 / 127, np.float32),
    "int8.least": np.array(1e-12, np.float32),
    "int8.last_axis": np.array([-1], np.int64),
}


def export(
    model: AdaptedEncoder, cutter: WindowCutter, base: Base | None, base_files: Path, samples: Sequence[str]
) -> BertFolder:
    """No window takes an early exit until the manifest is given its limit."""
    adapter = {name: tensor.half().numpy() for name, tensor in model.adapter().items()}
    adapted = {name.removesuffix(".up") + ".weight" for name in adapter if name.endswith(".up")}
    evening = even_out(model, [window.ids for text in samples for window in cutter.cut(text)])
    served = _Served(base_files, model)
    graphs = _parts(_trace(served), len(model.exits) + 1)
    parts = [[value.name for value in graph.graph.input[1:]] for graph in graphs]
    for graph in graphs:
        _quantise(graph, adapted, evening)
    table = served.base.get_input_embeddings().weight
    embeddings = next(name for name, tensor in served.named_parameters() if tensor is table)
    with safe_open(base_files / WEIGHTS, "pt") as file:
        stored = list(file.keys())
    manifest = Manifest(
        base=base,
        checks=_checks(model, cutter),
        embeddings=_stored_name(embeddings, stored),
        tensors={name: _stored_name(name, stored) for part in parts for name in part if name not in adapter},
        reads_context=cutter.reads_context,
        parts=parts,
        exits=[NEVER] * len(model.exits),
    )
    for module, each in evening.items():
        adapter |= {f"{module}.spread": each.spread, f"{module}.bias.shift": each.shift}
    return BertFolder(manifest, adapter, [graph.SerializeToString() for graph in graphs])


class _Served(nn.Module):  # type: ignore[misc]
    """The encoder as served: the adapter is merged on loading, and there is no padding to mask."""

    def __init__(self, base_files: Path, trained: AdaptedEncoder) -> None:
        super().__init__()
        self.base = AutoModel.from_pretrained(base_files, dtype=torch.float32, attn_implementation="eager")
        self.head, self.exits = trained.head, trained.exits

    def forward(self, embedded: Tensor) -> tuple[Tensor, ...]:
        """The outputs and the states at each exit, and then at the top."""
        found = self.base(inputs_embeds=embedded, output_hidden_states=bool(self.exits))
        ends = [(head, found.hidden_states[int(depth)]) for depth, head in self.exits.items()]
        ends.append((self.head, found.last_hidden_state))
        return tuple(tensor for head, states in ends for tensor in (head(states), states))


def _trace(served: _Served) -> onnx.ModelProto:
    sample = torch.zeros(2, 7, served.base.get_input_embeddings().embedding_dim)
    outputs = [f"{kind}.{part}" for part in range(len(served.exits) + 1) for kind in ("outputs", "states")]
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            served.eval(),
            (sample,),
            file,
            dynamo=False,
            export_params=False,
            keep_initializers_as_inputs=True,  # Or weights that are equal would be merged.
            do_constant_folding=False,
            opset_version=20,
            input_names=["embedded"],
            output_names=outputs,
            dynamic_axes={name: {0: "windows", 1: "tokens"} for name in ("embedded", *outputs)},
        )
    return onnx.load_from_string(file.getvalue())


def _parts(model: onnx.ModelProto, count: int) -> list[onnx.ModelProto]:
    """Cut at the exits. A part's inputs are the states so far, and then the weights that it uses."""
    parts = []
    weights = [value.name for value in model.graph.input[1:]]
    for number in range(count):
        inputs = [f"states.{number - 1}" if number else "embedded", *weights]
        part = Extractor(_shaped_by(model, inputs[0]) if number else model).extract_model(
            inputs, [f"outputs.{number}", f"states.{number}"]
        )
        used = {name for node in part.graph.node for name in node.input}
        for value in [value for value in part.graph.input if value.name not in used]:
            part.graph.input.remove(value)
        del part.graph.value_info[:]
        parts.append(part)
    return parts


def _shaped_by(model: onnx.ModelProto, states: str) -> onnx.ModelProto:
    """MPNet's layers share a bias that is sized by the embeddings. These states have the same shape."""
    changed = copy.deepcopy(model)
    normalised = next(node.output[0] for node in changed.graph.node if node.op_type == "LayerNormalization")
    for node in changed.graph.node:
        if node.op_type == "Shape" and node.input[0] in ("embedded", normalised):
            node.input[0] = states
    return changed


def _quantise(model: onnx.ModelProto, adapted: set[str], evening: dict[str, Evening]) -> None:
    """Multiply by the adapted weights in integers, and declare every weight as supplied on loading."""
    graph = model.graph
    transposed = {node.output[0]: node.input[0] for node in graph.node if adapted.intersection(node.input)}
    nodes, scaled = [], set()
    for node in graph.node:
        if node.op_type == "MatMul" and node.input[1] in transposed:
            if node.input[0] not in scaled:
                scaled.add(node.input[0])
                even = evening.get(transposed[node.input[1]].removesuffix(".weight"))
                nodes += _to_bytes(node.input[0], even)
            nodes += _product(node.input[0], transposed[node.input[1]], node.output[0])
        elif node.output[0] not in transposed:
            nodes.append(node)
    del graph.node[:]
    graph.node.extend(nodes)
    for node in graph.node:
        node.name = node.doc_string = ""
    for value in graph.input[1:]:
        shape = [dimension.dim_value for dimension in value.type.tensor_type.shape.dim]
        if value.name in adapted:
            graph.initializer.append(_supplied(value.name, TensorProto.INT8, shape[::-1]))
            graph.initializer.append(_supplied(f"{value.name}.scales", TensorProto.FLOAT, shape[:1]))
        else:
            graph.initializer.append(_supplied(value.name, TensorProto.FLOAT, shape))
    del graph.input[1:]
    graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in _CONSTANTS.items())
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))


def _to_bytes(states: str, even: Evening | None) -> list[onnx.NodeProto]:
    """Each token gets its own scale. One scale for a whole batch would make scores depend on the batch."""
    nodes, steps, source = [], [], states
    if even:
        for name, array in (("centre", even.centre), ("narrowing", 1 / even.spread)):
            nodes.append(helper.make_node("Constant", [], [f"{states}.{name}"], value=numpy_helper.from_array(array)))
        steps += [
            ("Sub", [states, f"{states}.centre"], "centred"),
            ("Mul", [f"{states}.centred", f"{states}.narrowing"], "even"),
        ]
        source = f"{states}.even"
    steps += [
        ("Abs", [source], "size"),
        ("ReduceMax", [f"{states}.size", "int8.last_axis"], "peak"),
        ("Mul", [f"{states}.peak", "int8.step"], "step"),
        ("Add", [f"{states}.step", "int8.least"], "scale"),
        ("Div", [source, f"{states}.scale"], "scaled"),
        ("QuantizeLinear", [f"{states}.scaled", "int8.one", "int8.zero"], "bytes"),
    ]
    return nodes + [helper.make_node(kind, inputs, [f"{states}.{output}"]) for kind, inputs, output in steps]


def _product(states: str, weight: str, output: str) -> list[onnx.NodeProto]:
    inputs = [f"{states}.bytes", weight, "int8.one", f"{weight}.scales", "int8.zero"]
    return [
        helper.make_node("MatMulIntegerToFloat", inputs, [f"{output}.unscaled"], domain="com.microsoft"),
        helper.make_node("Mul", [f"{output}.unscaled", f"{states}.scale"], [output]),
    ]


def _supplied(name: str, kind: int, shape: list[int]) -> TensorProto:
    tensor = TensorProto(name=name, data_type=kind, dims=shape, data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="supplied")
    return tensor


def _stored_name(name: str, stored: list[str]) -> str:
    """A file may put the architecture's name before a weight's, and old ones say gamma and beta."""
    wanted = name.removeprefix("base.")
    for key in stored:
        modern = key.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
        if wanted in (modern, modern.partition(".")[2]):
            return key
    raise CrisisAlertError(f"This encoder cannot be served: its {WEIGHTS} has no {wanted}.")


def _checks(model: AdaptedEncoder, cutter: WindowCutter) -> dict[str, list[float]]:
    checks = {}
    for text in CHECK_TEXTS:
        window = cutter.cut(text)[0]
        ids = torch.tensor([window.ids])
        outputs = model(ids, torch.ones_like(ids))[0, window.sentences[0].tokens, -1].mean(0)
        checks[text] = [round(output, 2) for output in outputs.tolist()]
    return checks
