"""Reads YAML without its two silent surprises: a repeated key that wins, and 010 or 1:30 as other numbers."""

import re
from pathlib import Path
from typing import Any

import yaml

from topowatchd.errors import InputError

MAX_BYTES = 4 << 20


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"the key {key.value!r} is repeated", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return node

    def construct_decimal(self, node: yaml.ScalarNode) -> int | str:
        return int(node.value) if re.fullmatch(r"[-+]?(0|[1-9](_?\d)*)", node.value) else str(node.value)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_decimal)
# YAML 1.1 takes 4e-5 for text, for want of a point.
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?\d+[eE][-+]\d+$"), list("-+0123456789"))


def read_yaml(path: Path) -> Any:
    """Errors quote no line of the file, where a password may have been put by mistake."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InputError(f"{path}: a config file may have at most {MAX_BYTES >> 20} MB")
        return yaml.load(data, _Loader)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        place = f"line {mark.line + 1}, column {mark.column + 1}" if (mark := error.problem_mark) else "at the end"
        problem = re.sub(r" (alias|tag) '.*", r" \1", str(error.problem))
        if error.context_mark:
            problem += f" ({error.context} that starts on line {error.context_mark.line + 1})"
        raise InputError(f"{path}, {place}: {problem}") from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path}: not UTF-8 text at position {error.position}: {error.reason}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply") from None
