"""Reads YAML without its two silent surprises: a repeated key that wins, and 010 or 1:30 as other numbers."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml

from topowatchd.errors import InputError

MAX_BYTES = 4 << 20
# What PyYAML quotes, apart from its own punctuation and names of tokens.
_QUOTED = re.compile(r""" ?'(?:[][{},:?!>-]|\\t|<[a-z ]+>)'|( ?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"))""")


class _Repeated(yaml.MarkedYAMLError):
    """Its problem names the key, if that is safe."""


class _Loader(yaml.SafeLoader):
    def __init__(self, data: bytes, never_quoted: Collection[str]) -> None:
        super().__init__(data)
        self._never_quoted = never_quoted
        self._within: list[str] = []

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._within.append(index.value if isinstance(index, yaml.ScalarNode) else "")
        node = super().compose_node(parent, index)
        self._within.pop()
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    discreet = ":" in key.value or any(step in self._never_quoted for step in self._within)
                    raise _Repeated(None, None, "this key" if discreet else f"the key {key.value!r}", key.start_mark)
                seen.add(key.value)
        return node

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, TypeError):
            # Python's own message would quote the value.
            problem = "this is no valid date, number or boolean; if it is text, put it in quotes"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from None

    def construct_decimal(self, node: yaml.ScalarNode) -> int | str:
        return int(node.value) if re.fullmatch(r"[-+]?(0|[1-9](_?\d)*)", node.value) else str(node.value)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_decimal)
# YAML 1.1 takes 4e-5 for text, for want of a point.
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?\d+[eE][-+]\d+$"), list("-+0123456789"))


def read_yaml(path: Path, never_quoted: Collection[str] = ()) -> Any:
    """Errors quote nothing of the file, where a password may have been put by mistake, but a repeated key."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InputError(f"{path}: a config file may have at most {MAX_BYTES >> 20} MB")
        return _Loader(data, never_quoted).get_single_data()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        place = f"line {mark.line + 1}, column {mark.column + 1}" if (mark := error.problem_mark) else "at the end"
        problem = f"{error.problem} is repeated" if isinstance(error, _Repeated) else _unquoted(error.problem)
        if error.context_mark:
            problem += f" ({_unquoted(error.context)} that starts on line {error.context_mark.line + 1})"
        raise InputError(f"{path}, {place}: {problem}") from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path}: not UTF-8 text at position {error.position}: {error.reason}") from None
    except (ValueError, OverflowError):
        raise InputError(f"{path}: an escape in double quotes is not a character") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply") from None


def _unquoted(message: str | None) -> str:
    return _QUOTED.sub(lambda match: "" if match[1] else match[0], str(message))
