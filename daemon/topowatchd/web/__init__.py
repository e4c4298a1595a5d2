"""What the daemon shows over HTTP: metrics, health, alarms and the status page."""

from topowatchd.web.server import serve

__all__ = ["serve"]
