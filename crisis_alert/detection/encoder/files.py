"""A reader's folder, and the base encoder that it adapts.

A model's `bert/` holds the quick reader, and a subfolder for each other reader that it has. They hold only what we
trained. The base comes from the model hub at a pinned revision, or from a folder.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel

from crisis_alert.errors import CrisisAlertError, describe
from crisis_alert.files.model_folder import read_model_folder, write_model_folder

KIND = "bert"
ADAPTER = "adapter.safetensors"
SCREEN, MEDIUM, LARGE = "screen", "medium", "large"
OPTIONAL_READERS = (LARGE, MEDIUM, SCREEN)
"""In the order of loading. The large one needs most room while it loads, so it goes first."""

TOKENIZER = "tokenizer.json"
WEIGHTS = "model.safetensors"
BASE_FILES = ("config.json", TOKENIZER, WEIGHTS)


class Base(BaseModel, frozen=True):
    """An encoder on the model hub."""

    name: str
    revision: str


class Rereading(BaseModel, frozen=True):
    """How a reader joins those before it."""

    above: float
    """It reads the English that scores above this, by their logit and the weighted evidence."""
    evidence_weight: float = 0.0
    weight: float
    """Its share of the joined logit."""
    sentences: int = 4
    """Of a long message, it takes the windows that hold this many of the last reader's highest sentences."""
    shift: float = 0.0
    """Added to its own logit, so that one threshold suits it and the quick reader."""
    least: float = -2.0
    """That logit counts as no lower, so it may clear what the others doubt but never overrule them when sure."""


class Manifest(BaseModel, frozen=True):
    base: Base | None
    """None for an encoder from a folder, which then has to be given again to serve."""
    checks: dict[str, list[float]]
    """Texts, and the outputs that they had in training."""
    embeddings: str
    """The base's tensor of word embeddings."""
    tensors: dict[str, str]
    """For each other weight that the graph needs, its name in the base's file."""
    languages: list[str] = ["en", "es"]
    reads_context: bool = False
    parts: list[list[str]] = []
    """For a graph that is cut up at early exits, the weights that each part needs."""
    exits: list[float] = []
    """After each part but the last, English that scores below this, with the Lasso's evidence, is read no further."""
    rereading: Rereading | None = None


@dataclass(frozen=True)
class BertFolder:
    manifest: Manifest
    adapter: dict[str, NDArray[np.floating]]
    graphs: list[bytes]
    """ONNX, without the base's weights."""
    version: str = ""

    @classmethod
    def read(cls, folder: Path) -> BertFolder:
        found = read_model_folder(folder, KIND)
        manifest = Manifest.model_validate(found.data)
        graphs = [found.files[_graph_file(part)] for part in range(len(manifest.parts) or 1)]
        return cls(manifest, safetensors.numpy.load(found.files[ADAPTER]), graphs, found.version)

    def stating(self, **fields: object) -> BertFolder:
        """With these fields of the manifest changed."""
        return replace(self, manifest=self.manifest.model_copy(update=fields), version="")

    def write(self, folder: Path) -> BertFolder:
        """Returns it with its version."""
        files = {_graph_file(part): graph for part, graph in enumerate(self.graphs)}
        files[ADAPTER] = safetensors.numpy.save(self.adapter)
        return replace(self, version=write_model_folder(folder, KIND, self.manifest.model_dump(), files))


def scorer_version(*readers: BertFolder) -> str:
    return "+".join(reader.version for reader in readers)


def _graph_file(part: int) -> str:
    return f"graph-{part + 1}.onnx" if part else "graph.onnx"


def base_folder(base: Base | None, folder: Path | None = None) -> Path:
    """Where the base encoder's files are. Once they are cached, nothing is sent to the hub."""
    if folder is None:
        if base is None:
            raise CrisisAlertError("This model was trained on an encoder from a folder. Give that folder too.")
        return _cached(base) or _download(base)
    if missing := [name for name in BASE_FILES if not (folder / name).is_file()]:
        raise CrisisAlertError(f"The encoder folder {folder} lacks {', '.join(missing)}.")
    return folder


def optional_base_folder(base: Base | None, folder: Path | None, reader: str) -> Path:
    """The encoder folder's subfolder. Whoever gives a folder wants no download, so the cache alone can stand in."""
    if folder is None:
        return base_folder(base)
    if not (folder / reader).is_dir() and base and (cached := _cached(base)):
        return cached
    return base_folder(base, folder / reader)


def _cached(base: Base) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    paths = [try_to_load_from_cache(base.name, name, revision=base.revision) for name in BASE_FILES]
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None


def _download(base: Base) -> Path:
    from crisis_alert.detection.encoder.download import download

    try:
        paths = [download(base.name, base.revision, name) for name in BASE_FILES]
    except Exception as error:  # The hub's client passes on whatever its HTTP library raises.
        raise CrisisAlertError(
            f"Cannot download the encoder {base.name} ({describe(error)}). "
            "Give a folder that holds it, or use the lasso pipeline."
        ) from error
    return paths[0].parent
