"""From a YAML file to a checked `Config`, with errors that name their place."""

import difflib
import os
import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from topowatchd.config.daemon import Config, StateConfig
from topowatchd.config.kafka import KafkaConfig, Sasl, Secret, Tls
from topowatchd.config.stream import MuteConfig, StreamConfig, dec_hook
from topowatchd.config.yaml_file import read_yaml
from topowatchd.errors import InputError

Section = TypeVar("Section")

_SECTIONS = (Config, KafkaConfig, StateConfig, Tls, Sasl, Secret, StreamConfig, MuteConfig)
_KEYS = sorted({key for section in _SECTIONS for key in section.__struct_encode_fields__})


def load_config(path: Path) -> Config:
    document = read_yaml(path)
    try:
        return parse_config(document, path.absolute().parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def parse_config(document: Any, base: Path) -> Config:
    """Relative paths start from `base`."""
    if not isinstance(document, dict):
        raise InputError("expected a mapping with the keys `kafka` and `streams`")
    if isinstance(streams := document.get("streams"), dict):
        # One by one, because msgspec's messages do not say under which key of a mapping the fault lies.
        if odd := [name for name in streams if type(name) not in (str, int)]:
            raise InputError(f"streams: YAML does not read the name {odd[0]} as text; put it in quotes")
        parsed = {str(name): _convert(entry, StreamConfig, base, f"streams.{name}") for name, entry in streams.items()}
        document = {**document, "streams": parsed}
    config = _convert(document, Config, base, "")
    if config.state.topic is None and config.state.directory is None:
        directory = Path(os.environ.get("STATE_DIRECTORY") or base / "state")
        return replace(config, state=replace(config.state, directory=directory))
    return config


def _convert(value: Any, section: type[Section], base: Path, place: str) -> Section:
    def hook(kind: type, written: Any) -> Any:
        converted = dec_hook(kind, written)
        return base / os.path.expanduser(converted) if isinstance(converted, Path) else converted

    try:
        return msgspec.convert(value, section, dec_hook=hook)
    except msgspec.ValidationError as error:
        raise InputError(_explain(str(error), place)) from None


def _explain(message: str, place: str) -> str:
    cause, _, within = message.partition(" - at `$")
    place = (place + within.rstrip("`")).lstrip(".")
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", cause, re.DOTALL):
        key = unknown[1]
        if key in _KEYS:
            cause = f"unknown key {key!r}; it belongs in another section, so check its indentation"
        else:
            cause = f"unknown key {key!r}" + "".join(
                f"; did you mean {near!r}?" for near in difflib.get_close_matches(key, _KEYS, 1)
            )
    elif missing := re.fullmatch(r"Object missing required field `(.*)`", cause):
        cause = f"the key {missing[1]!r} is required"
    elif place.endswith("password") and cause.startswith("Expected"):
        cause = "a secret does not go in the config file; write {file: PATH} or {env: NAME}"
    return f"{place or 'top level'}: {cause}"
