"""Short names that still tell nodes apart."""

import re
from collections import Counter
from collections.abc import Collection

MAX_CHARACTERS = 24
_DOMAIN_DOT = re.compile(r"\.(?=[^\W\d])")
"""An address has no domain, and neither has `Gi0/1.100`."""


def short_names(names: Collection[str]) -> dict[str, str]:
    """Without as much of the domain as can go. What is still long loses a part that tells it from no other."""
    stems = {name: [name[: dot.start()] for dot in _DOMAIN_DOT.finditer(name, 1)] + [name] for name in names}
    uses = Counter(stem for own in stems.values() for stem in own)
    labels = {name: next((stem for stem in own if uses[stem] == 1), name) for name, own in stems.items()}
    if not (long := [label for label in labels.values() if len(label) > MAX_CHARACTERS]):
        return labels
    head = next((at for at, letters in enumerate(zip(*long, strict=False)) if len(set(letters)) > 1), 0)
    for shorten in (_without_middle, lambda label: "…" + label[head:][: MAX_CHARACTERS - 1]):
        tried = {name: shorten(label) if len(label) > MAX_CHARACTERS else label for name, label in labels.items()}
        uses = Counter(tried.values())
        labels |= {name: label for name, label in tried.items() if uses[label] == 1}
    return labels


def _without_middle(label: str) -> str:
    return f"{label[: MAX_CHARACTERS // 2 - 1]}…{label[-MAX_CHARACTERS // 2 :]}"
