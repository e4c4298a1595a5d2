"""The daemon: records in, alarms out, and nothing lost in between."""

from topowatchd.service.service import Service
from topowatchd.service.view import OwnedStream, Page, ServiceView

__all__ = ["OwnedStream", "Page", "Service", "ServiceView"]
