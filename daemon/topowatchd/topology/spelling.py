"""The one place where names are matched: telemetry, column titles and cabling each spell them their own way."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator

_FAMILIES = {
    "et": "et|eth|ethernet|e",
    "fa": "fa|fas|fastethernet",
    "gi": "gi|gig|gige|ge|gigabitethernet",
    "tw": "tw|two|twogigabitethernet",
    "fi": "fi|fiv|fivegigabitethernet",
    "te": "te|ten|tengig|tengige|tengigabitethernet|xge|xgigabitethernet|ten-gigabitethernet",
    "twe": "twe|tf|twentyfivegige|twentyfivegigabitethernet",
    "fo": "fo|for|fortygige|fortygigabitethernet",
    "hu": "hu|hun|hundredgige|hundredgigabitethernet",
    "fh": "fh|fou|fourhundredgige|fourhundredgigabitethernet",
    "po": "po|port-channel|portchannel",
    "be": "be|bundle-ether",
    "se": "se|ser|serial",
}
_SHORT = {spelling: short for short, spellings in _FAMILIES.items() for spelling in spellings.split("|")}
_PORT = re.compile(r"([a-z]+(?:-[a-z]+)?) ?(\d.*)")
_AROUND_HOST = re.compile(r"(?:\w+://)?(?:\[(.+)\]|([^:]+?))\.?(?::\d+)?(?:\s*\(.*\))?")
_MOST_CHARACTERS = 300


def port_key(interface: str) -> str:
    """The same for a port's short and long names.

    >>> port_key("Gi0/1") == port_key("GigabitEthernet 0/1") != port_key("Te0/1")
    True
    """
    folded = interface.strip().casefold()
    # On switches that run Linux, eth0 is the management port and Ethernet0 is another.
    match = _PORT.fullmatch(folded) if folded != "eth0" else None
    return _SHORT.get(match[1], match[1]) + match[2] if match else folded


def alike_key(name: str) -> str:
    """The same for names that differ only in case, the width of their letters or a final dot."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def host_key(name: str) -> str:
    """A device's name without case, a transport, a port number or the serial number that CDP adds.

    >>> host_key("AMS.example.net(FOX123)"), host_key("udp://[2001:db8::1]:161")
    ('ams.example.net', '2001:db8::1')
    """
    folded = name.strip().casefold()
    match = _AROUND_HOST.fullmatch(folded) if len(folded) < _MOST_CHARACTERS else None
    return match[1] or match[2] if match else folded


def _shorter(key: str) -> Iterator[str]:
    """The name with ever less of its domain. An address has none, and `Gi0/1.100` is not `Gi0/1`."""
    while "." in key and key.rpartition(".")[2][:1].isalpha():
        yield (key := key.rpartition(".")[0])


class Hosts:
    """Finds a known name from another spelling of it, where only one fits."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(names)
        self._whole: dict[str, list[str]] = defaultdict(list)
        self._shortened: dict[str, list[str]] = defaultdict(list)

    def find(self, text: str) -> str | None:
        """
        >>> hosts = Hosts(["ams", "fra.example.net", "r1.ams", "r1.fra"])
        >>> [hosts.find(text) for text in ("AMS.example.net:9100", "fra", "r1.ams.net", "r1", "fra.other.net")]
        ['ams', 'fra.example.net', 'r1.ams', None, None]
        """
        if text in self._names:
            return text
        if not self._whole:
            for name in self._names:
                self._whole[key := host_key(name)].append(name)
                for short in _shorter(key):
                    self._shortened[short].append(name)
        key = host_key(text)
        guesses = (self._whole.get(key), self._shortened.get(key), *map(self._whole.get, _shorter(key)))
        found = next(filter(None, guesses), [])
        # Two names that each carry a number or a remark of their own are two things.
        decorated = len(found) == 1 and _is_decorated(text) and _is_decorated(found[0])
        return found[0] if len(found) == 1 and (not decorated or text.casefold() == found[0].casefold()) else None


def _is_decorated(name: str) -> bool:
    return host_key(name) != name.strip().casefold().rstrip(".")
