"""Reads the settings from CRISIS_ALERT_* variables, `.env`, SECRETS_DIR and `crisis-alert.toml`. The first wins."""

import io
import os
import re
import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from dotenv.parser import parse_stream
from pydantic import ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import (
    BaseSettings,
    NestedSecretsSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
    TomlConfigSettingsSource,
)

from crisis_alert.errors import CrisisAlertError
from crisis_alert.settings import Settings

PREFIX = "CRISIS_ALERT_"
_ENV_FILE, _TOML_FILE = ".env", "crisis-alert.toml"


class _TomlFile(TomlConfigSettingsSource):
    def _read_file(self, file_path: Path | Traversable) -> dict[str, Any]:
        try:
            return tomllib.loads(_text_of(file_path))
        except tomllib.TOMLDecodeError as error:
            raise CrisisAlertError(f"{file_path} cannot be read: {error}") from None


def _text_of(path: Path | Traversable) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise CrisisAlertError(f"{path} cannot be read. Save it as UTF-8.") from None
    except OSError as error:
        raise CrisisAlertError(f"{path} cannot be read: {error.strerror}") from None


class _Environment(BaseSettings, Settings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_nested_delimiter="__",
        env_ignore_empty=True,
        env_file=_ENV_FILE,
        env_file_encoding="utf-8-sig",
        dotenv_filtering="match_prefix",
        toml_file=_TOML_FILE,
    )

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        first, last = (init_settings, env_settings, dotenv_settings), _TomlFile(settings_cls)
        for values in (source() for source in (*first, last)):
            if "secrets_dir" in values:
                folder = values["secrets_dir"]
                return *first, *([_secret_files(file_secret_settings, Path(str(folder)))] if folder else []), last
        return *first, last


def _secret_files(base: PydanticBaseSettingsSource, folder: Path) -> NestedSecretsSettingsSource:
    """Each file is named as its variable. One that would be passed over could leave a route silently off."""
    try:
        source = NestedSecretsSettingsSource(base, secrets_dir=folder, secrets_dir_missing="error")
        names = [path.name for path in folder.expanduser().iterdir()]
    except (OSError, UnicodeError, SettingsError) as error:
        raise CrisisAlertError(f"{PREFIX}SECRETS_DIR cannot be read: {error}") from None
    _refuse_misspelt_names(names)
    for name in names:
        if name.lower().split("__")[0] in Settings.model_fields:
            raise CrisisAlertError(f"Name the file {folder / name} as its variable: {PREFIX}{name.upper()}.")
        if name.upper().startswith(PREFIX) and not source.env_vars.get(name.lower()):
            raise CrisisAlertError(f"{folder / name} is empty, is no file, or links to one outside its folder.")
    return source


def load_settings(**overrides: object) -> Settings:
    for file in map(Path, (_ENV_FILE, _TOML_FILE)):
        if file.is_symlink() and not file.exists():  # It would pass for no file, and leave every route off.
            raise CrisisAlertError(f"{file} links to {file.readlink()}, which is missing or closed to this user.")
    _refuse_misspelt_names([*os.environ, *(in_file := _names_in(Path(_ENV_FILE)))])
    try:
        settings = _Environment(**overrides)  # type: ignore[arg-type]
    except ValidationError as error:
        raise CrisisAlertError("Bad settings. " + "; ".join(map(_worded, error.errors()))) from None
    except SettingsError as error:
        raise CrisisAlertError(f"The settings cannot be read: {error}") from None
    for name in in_file:
        unset = name.lower().split("__")[0] in Settings.model_fields.keys() - settings.model_fields_set
        if unset and (meant := f"{PREFIX}{name.upper()}") not in in_file:
            raise CrisisAlertError(
                f".env sets {name}, which would be ignored. Name it {meant}. "
                f"If it is another program's, add the line {meant}="
            )
    return settings


def _names_in(env_file: Path) -> list[str]:
    lines = list(parse_stream(io.StringIO(_text_of(env_file)))) if env_file.is_file() else []
    for line in lines:
        if line.error and (name := re.search(rf"{PREFIX}\w*", line.original.string, re.IGNORECASE)):
            raise CrisisAlertError(f".env cannot be read at {name[0]}. Write NAME=value, and close any quotes.")
    return [line.key for line in lines if line.key]


def _worded(fault: ErrorDetails) -> str:
    """A fault that spans several settings has no place, and names them itself."""
    place, words = "__".join(map(str, fault["loc"])).upper(), fault["msg"].removeprefix("Value error, ")
    return f"{PREFIX}{place}: {words}" if place else words


def _refuse_misspelt_names(variables: Iterable[str]) -> None:
    """Other CRISIS_ALERT_ variables may be a platform's own, so only near misses of a setting are refused."""
    known = [name.upper() for name in Settings.model_fields]
    for variable in variables:
        name = variable.upper().removeprefix(PREFIX).split("__")[0]
        if variable.upper().startswith(PREFIX) and name not in known:
            sections = [f"{section}__{name[len(section) + 1 :]}" for section in known if name.startswith(f"{section}_")]
            if meant := sections or get_close_matches(name, known, n=1, cutoff=0.8):
                raise CrisisAlertError(f"{variable} is not a setting. Did you mean {PREFIX}{meant[0]}?")
