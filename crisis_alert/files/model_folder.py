"""A model is a folder of plain data with a manifest. Nothing in it is ever executed."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crisis_alert.errors import CrisisAlertError

MANIFEST = "model.json"
FORMAT = 1


@dataclass(frozen=True)
class ModelFolder:
    version: str
    """The kind and a digest of the content, so that equal models have equal versions."""
    data: dict[str, Any]
    files: dict[str, bytes]


def _version(kind: str, data: Mapping[str, Any], files: Mapping[str, bytes]) -> str:
    digest = hashlib.sha256(json.dumps(data, sort_keys=True).encode())
    for name in sorted(files):
        digest.update(name.encode() + hashlib.sha256(files[name]).digest())
    return f"{kind}-{digest.hexdigest()[:10]}"


def write_model_folder(folder: Path, kind: str, data: Mapping[str, Any], files: Mapping[str, bytes]) -> str:
    """Write JSON-ready `data` and the named files, and return the version. Other files are left alone."""
    version = _version(kind, data, files)
    manifest = {"format": FORMAT, "kind": kind, "version": version, "files": sorted(files), "data": data}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # The manifest goes last, so an interrupted write fails the version check and is never served.
        for name, content in {
            **files,
            MANIFEST: json.dumps(manifest, allow_nan=False).encode() + b"\n",
        }.items():
            draft = folder / f".{name}.{os.getpid()}"
            draft.write_bytes(content)
            draft.replace(folder / name)
    except OSError as error:
        raise CrisisAlertError(f"Cannot write the model to {folder}: {error.strerror}") from None
    return version


def read_model_folder(folder: Path, kind: str) -> ModelFolder:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if (manifest["format"], manifest["kind"]) != (FORMAT, kind):
            raise CrisisAlertError(f"{folder} does not hold a {kind} model of format {FORMAT}")
        files = {name: (folder / Path(name).name).read_bytes() for name in manifest["files"]}
        if manifest["version"] != _version(kind, manifest["data"], files):
            raise CrisisAlertError(f"The model in {folder} is damaged or was edited: it fails its checksum")
    except OSError as error:
        raise CrisisAlertError(f"Cannot read the model file {error.filename}: {error.strerror}") from None
    except ValueError, KeyError, TypeError:
        raise CrisisAlertError(f"{folder / MANIFEST} is not a model manifest") from None
    return ModelFolder(manifest["version"], manifest["data"], files)
