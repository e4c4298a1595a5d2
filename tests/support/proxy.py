"""A bad link between Kafka's clients and brokers, on loopback: slow, stalled or cut."""

import asyncio
import math
import threading
import time
from contextlib import suppress
from functools import partial

_SLICE_BYTES = 8 << 10
_FETCH = 1


class Proxy:
    """`routes` maps the addresses that it listens on to the brokers' own. Set its attributes from any thread."""

    def __init__(self, routes):
        self.bits_a_second = math.inf
        """Each way, shared among all connections."""
        self.stalled = False
        """Connections stay open, and nothing passes."""
        self.stalled_fetches = False
        """The same, for only those connections that fetch records."""
        self.severed = False
        """New connections are closed at once."""
        self.largest_request, self.refused = math.inf, 0
        self.bytes_passed = 0
        self._routes, self._links, self._free_at = routes, set(), {"up": 0.0, "down": 0.0}

    def __enter__(self):
        listening = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(listening)])
        self._thread.start()
        assert listening.wait(60)
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._over.set)
        self._thread.join()

    def cut(self):
        """Drop the connections that are open."""
        self._loop.call_soon_threadsafe(lambda: [link.cancel() for link in self._links])

    async def _serve(self, listening):
        self._loop, self._over = asyncio.get_running_loop(), asyncio.Event()
        servers = [
            await asyncio.start_server(partial(self._link, back), *front.split(":"))
            for front, back in self._routes.items()
        ]
        listening.set()
        await self._over.wait()
        for server in servers:
            server.close()

    async def _link(self, back, from_client, to_client):
        self._links.add(asyncio.current_task())
        writers, pumps, kinds = [to_client], [], set()
        try:
            with suppress(OSError, asyncio.CancelledError):
                if not self.severed:
                    from_broker, to_broker = await asyncio.open_connection(*back.split(":"))
                    writers.append(to_broker)
                    pumps.append(asyncio.create_task(self._pump("up", from_client, to_broker, kinds)))
                    pumps.append(asyncio.create_task(self._pump("down", from_broker, to_client, kinds)))
                    await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._links.discard(asyncio.current_task())
            for pump in pumps:
                pump.cancel()
            for writer in writers:
                writer.close()

    async def _pump(self, way, reader, writer, kinds):
        """Each of Kafka's messages starts with its size, and a request goes on with its kind."""
        with suppress(OSError, asyncio.IncompleteReadError):
            while True:
                size = await reader.readexactly(4)
                message = size + await reader.readexactly(int.from_bytes(size))
                if way == "up":
                    kinds.add(int.from_bytes(message[4:6]))
                    if len(message) > self.largest_request:
                        self.refused += 1
                        return
                for start in range(0, len(message), _SLICE_BYTES):
                    piece = message[start : start + _SLICE_BYTES]
                    await self._turn(way, len(piece), kinds)
                    self.bytes_passed += len(piece)
                    writer.write(piece)
                    await writer.drain()

    async def _turn(self, way, size, kinds):
        while self.stalled or (self.stalled_fetches and _FETCH in kinds):
            await asyncio.sleep(0.05)
        if self.bits_a_second < math.inf:
            self._free_at[way] = max(self._free_at[way], time.monotonic()) + 8 * size / self.bits_a_second
            await asyncio.sleep(self._free_at[way] - time.monotonic())
