"""Turns a stream's records into ticks, and its ticks into alarm records."""

from topowatchd.stream.alarm_record import AlarmRecord
from topowatchd.stream.stream import Outcome, Stream
from topowatchd.stream.view import AlarmView, StreamView
from topowatchd.ticks.routing import Batch, Router

__all__ = ["AlarmRecord", "AlarmView", "Batch", "Outcome", "Router", "Stream", "StreamView"]
