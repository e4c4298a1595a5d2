"""Graphviz's DOT, without Graphviz. The grammar is that of its language reference."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

import pyparsing as pp

from topowatchd.errors import InputError
from topowatchd.text.files import clean
from topowatchd.topology.wiring import Cable, Wiring

Attributes = dict[str, str]


class _End(NamedTuple):
    node: str
    port: str = ""


class _Subgraph(NamedTuple):
    name: str
    statements: list[Any]


class _Chain(NamedTuple):
    """Edges from each step to the next. With one step, it only declares nodes or a subgraph."""

    steps: list[list[_End] | _Subgraph]
    attributes: Attributes


class _Defaults(NamedTuple):
    of: str
    attributes: Attributes


@cache
def _grammar() -> pp.ParserElement:
    """`-` joins parts like `+`, but rules out going back, so an error is reported where it is."""
    hide, word = pp.Suppress, pp.CaselessKeyword
    letter = r"A-Za-z_\x80-\U0010ffff"
    keyword = rf"(?i:strict|graph|digraph|subgraph|node|edge)(?![{letter}0-9])"
    bare = pp.Regex(rf"(?!{keyword})[{letter}][{letter}0-9]*|-?(?:\.\d+|\d+(?:\.\d*)?)")
    quoted = pp.Regex(r'(?s)"(?:[^"\\]|\\.)*"').set_parse_action(lambda it: _unquoted(it[0]))
    html = pp.original_text_for(pp.nested_expr("<", ">", ignore_expr=None)).add_parse_action(lambda it: it[0][1:-1])
    name = bare | pp.DelimitedList(quoted, "+").set_parse_action(lambda it: ["".join(it)]) | html
    setting = pp.Group(name + hide("=") - name)
    listed = (hide("[") - (setting + hide(pp.Opt(pp.one_of("; ,"))))[...] - hide("]"))[...]
    attributes = listed.set_parse_action(lambda it: [dict(it.as_list())])
    end = (name + (hide(":") - name)[0, 2]).set_parse_action(lambda it: [_End(clean(it[0]), ":".join(it[1:]))])
    body = pp.Forward()
    subgraph = pp.Opt(hide(word("subgraph")) + pp.Opt(name, ""), "") + body
    step = pp.Group(pp.DelimitedList(end), aslist=True) | subgraph.set_parse_action(lambda it: [_Subgraph(*it)])
    steps = pp.Group(step + (hide(pp.one_of("-- ->")) - step)[...], aslist=True)
    chain = (steps + attributes).set_parse_action(lambda it: [_Chain(*it)])
    kind = word("graph") | word("node") | word("edge")
    defaults = (kind - attributes).set_parse_action(lambda it: [_Defaults(*it)])
    statement = (hide(setting) | chain | defaults) + hide(pp.Opt(";"))
    body <<= hide("{") - pp.Group(statement[...], aslist=True) - hide("}")
    graph = pp.Opt(word("strict"), "") + (word("graph") | word("digraph")) + hide(pp.Opt(name)) + body
    return graph.ignore(pp.Regex(r"(?s)/\*.*?\*/|(?://|#)[^\n]*")).parse_with_tabs()


def _unquoted(text: str) -> list[str]:
    return [text[1:-1].replace("\\\r\n", "").replace("\\\n", "").replace('\\"', '"')]


def read_dot(path: Path, text: str) -> Wiring:
    try:
        strict, kind, statements = _grammar().parse_string(text)
        reader = _Reader(strict=bool(strict), directed=kind == "digraph")
        reader.read(statements, {"node": {}, "edge": {}})
    except pp.ParseBaseException as error:
        rest = error.line[error.column - 1 :][:40]
        place = f"line {error.lineno}, at {repr(rest) if rest else 'its end'}"
        raise InputError(f"{path}: not valid DOT: {place}") from None
    except RecursionError:
        raise InputError(f"{path}: not valid DOT: nested too deeply") from None
    # In Graphviz's order, which decides the order of a stream's signals on links.
    rank = {node: number for number, node in enumerate(reader.wiring.nodes)}
    reader.wiring.cables.sort(key=lambda cable: (rank[cable.source], rank[cable.target]))
    return reader.wiring


class _Reader:
    def __init__(self, strict: bool, directed: bool) -> None:
        self.wiring = Wiring()
        self._strict, self._directed = strict, directed
        self._joined: set[tuple[str, ...]] = set()
        self._subgraphs: dict[str, list[_End]] = defaultdict(list)

    def read(self, statements: Iterable[_Chain | _Defaults], inherited: dict[str, Attributes]) -> list[_End]:
        """Returns the nodes that they name. Defaults hold from where they are set to the end of their subgraph."""
        defaults, named = dict(inherited), []
        for statement in statements:
            if isinstance(statement, _Defaults):
                defaults[statement.of] = defaults.get(statement.of, {}) | statement.attributes
                continue
            steps = [self._ends(step, defaults) for step in statement.steps]
            named += [_End(end.node) for step in steps for end in step]
            for tails, heads in pairwise(steps):
                for tail, head in product(tails, heads):
                    self._connect(tail, head, defaults["edge"] | statement.attributes)
            if len(steps) == 1 and "label" in statement.attributes and isinstance(statement.steps[0], list):
                self.wiring.nodes.update({end.node: _label(statement.attributes) for end in steps[0]})
        return named

    def _ends(self, step: list[_End] | _Subgraph, defaults: dict[str, Attributes]) -> list[_End]:
        if isinstance(step, _Subgraph):
            # Subgraphs of one name are one.
            members = self._subgraphs[step.name] if step.name else []
            members += self.read(step.statements, defaults)
            return list(dict.fromkeys(members))
        for end in step:
            self.wiring.nodes.setdefault(end.node, _label(defaults["node"]))
        return step

    def _connect(self, tail: _End, head: _End, attributes: Attributes) -> None:
        pair = (tail.node, head.node) if self._directed else tuple(sorted((tail.node, head.node)))
        if not (self._strict and pair in self._joined):
            self._joined.add(pair)
            ports = attributes.get("tailport") or tail.port, attributes.get("headport") or head.port
            self.wiring.cables.append(Cable(tail.node, head.node, *ports, attributes.get("weight") or None))


def _label(attributes: Attributes) -> str | None:
    label = attributes.get("label")
    return clean(label) if label and "\\N" not in label else None
