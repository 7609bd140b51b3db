"""A model folder as one zip, and back."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from crisis_alert.detection.encoder.files import OPTIONAL_READERS
from crisis_alert.errors import CrisisAlertError
from crisis_alert.files.model_folder import MANIFEST

_PARTS = ("", "bert", *(f"bert/{name}" for name in OPTIONAL_READERS), "bert/fusion", "clinic")


def pack(folder: Path) -> bytes:
    """Only the files that the manifests list, so that training data left in the folder stays out."""
    content = io.BytesIO()
    try:
        with ZipFile(content, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
            for part in (part for part in _PARTS if not part or (folder / part).is_dir()):
                for name in (MANIFEST, *json.loads((folder / part / MANIFEST).read_bytes())["files"]):
                    archive.write(folder / part / Path(name).name, Path(part, Path(name).name))
    except OSError as error:
        raise CrisisAlertError(f"Cannot read the model file {error.filename}: {error.strerror}") from None
    except ValueError, KeyError, TypeError:
        raise CrisisAlertError(f"{folder} is not a model folder") from None
    return content.getvalue()


def unpack(content: bytes, folder: Path) -> None:
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            archive.extractall(folder)
    except BadZipFile:
        raise CrisisAlertError("The stored model is damaged") from None
    except OSError as error:
        raise CrisisAlertError(f"Cannot write the model to {folder}: {error.strerror}") from None


@contextmanager
def unpacked(content: bytes) -> Iterator[Path]:
    """A private folder that is removed afterwards, since a model can hold patients' phrases."""
    with TemporaryDirectory(prefix="crisis-alert-") as name:
        try:
            unpack(content, Path(name))
            yield Path(name)
        except CrisisAlertError as error:
            raise CrisisAlertError(str(error).replace(name, "<archive>")) from None
