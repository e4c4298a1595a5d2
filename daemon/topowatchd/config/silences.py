"""The `silences:` section: where the status page sends somebody who wants to silence an alert."""

from msgspec import Struct


class SilencesConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Addresses as a browser reaches them."""

    alertmanager: str | None = None
    grafana: str | None = None

    def __post_init__(self) -> None:
        for key in self.__struct_fields__:
            if not (getattr(self, key) or "http://").startswith(("http://", "https://")):
                raise ValueError(f"`{key}` must begin with http:// or https://")
