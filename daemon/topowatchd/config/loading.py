"""From a YAML file to a checked `Config`, with errors that name their place."""

import difflib
import os
import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.inspect import Field, StructType, Type, type_info
from msgspec.structs import replace

from topowatchd.config.daemon import Config
from topowatchd.config.kafka import Secret
from topowatchd.config.stream import StreamConfig, dec_hook
from topowatchd.config.yaml_file import read_yaml
from topowatchd.errors import InputError

Section = TypeVar("Section")


def _sections(kind: Type) -> list[StructType]:
    """The mappings with fixed keys that a value of this type may be, or may list."""
    if isinstance(kind, StructType):
        return [kind]
    inner = [
        *getattr(kind, "types", ()),
        *(getattr(kind, it) for it in ("item_type", "value_type") if hasattr(kind, it)),
    ]
    return [section for each in inner for section in _sections(each)]


def _fields(kind: Type) -> list[Field]:
    """At any depth, but for the detectors' options."""
    ours = (section for section in _sections(kind) if section.cls.__module__.startswith("topowatchd."))
    return [it for section in ours for field in section.fields for it in (field, *_fields(field.type))]


def _is_secret(field: Field) -> bool:
    return any(section.cls is Secret for section in _sections(field.type))


_FIELDS = _fields(type_info(Config))
_KEYS = sorted({field.encode_name for field in _FIELDS})
_SECRETS = {field.encode_name for field in _FIELDS if _is_secret(field)}
_NEVER_QUOTED = _SECRETS | {
    field.encode_name for field in _FIELDS for section in _sections(field.type) if any(map(_is_secret, section.fields))
}
"""Secrets and their sections: one slip of the keyboard makes a secret a neighbouring key or value."""


def load_config(path: Path) -> Config:
    document = read_yaml(path, _NEVER_QUOTED)
    try:
        return parse_config(document, path.absolute().parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def parse_config(document: Any, base: Path) -> Config:
    """Relative paths start from `base`."""
    if not isinstance(document, dict):
        raise InputError("expected a mapping with the keys `streams`, and `kafka` or `prometheus`")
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
    located = re.fullmatch(r"(.*) - at (?:`key` in )?`\$([\w.\[\]]*)`", message, re.DOTALL)
    cause, within = located.groups() if located else (message, "")
    place = (place + within).lstrip(".")
    steps = re.findall(r"\w+", place)
    discreet = not place.startswith("streams.") and not _NEVER_QUOTED.isdisjoint(steps)
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", cause, re.DOTALL):
        cause = _unknown_key(unknown[1], discreet)
    elif missing := re.fullmatch(r"Object missing required field `(.*)`", cause):
        cause = f"the key {missing[1]!r} is required"
    elif discreet and steps[-1] in _SECRETS and cause.startswith("Expected"):
        cause = "a secret does not go in the config file; write {file: PATH} or {env: NAME}"
    elif discreet and cause.startswith("Invalid"):
        choices = (getattr(field.type, "values", ()) for field in _FIELDS if field.encode_name == steps[-1])
        cause = f"choose from {', '.join(next(choices, ()))}"
    return f"{place or 'top level'}: {cause}"


def _unknown_key(key: str, discreet: bool) -> str:
    if key in _KEYS:
        return f"unknown key {key!r}; it belongs in another section, so check its indentation"
    word, *run_on = re.split(r"[:=\s]", key, maxsplit=1)
    if run_on and word in _KEYS:
        return f"write a colon and a space after the key {word!r}"
    hint = "".join(f"; did you mean {near!r}?" for near in difflib.get_close_matches(word, _KEYS, 1))
    if discreet:
        return f"unknown key, not shown in case it is a secret{hint}"
    return f"unknown key {word + '...' * len(run_on)!r}{hint}"
