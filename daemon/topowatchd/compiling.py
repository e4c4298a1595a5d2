"""A first start spends a long time in numba's compiler. That is progress, and must not look like a hang."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import click


@contextmanager
def _listening(kind: str, on_event: Callable[[], None]) -> Iterator[None]:
    from numba.core import event

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            on_event()

        on_end = on_start

    with event.install_listener(kind, Listener()):
        yield


@contextmanager
def reporting_compiler_passes(on_progress: Callable[[], None]) -> Iterator[None]:
    """For the daemon, which compiles on its loop's own thread."""
    with _listening("numba:run_pass", on_progress):
        yield


@contextmanager
def announcing_compilation() -> Iterator[None]:
    @cache
    def say_once() -> None:
        click.echo("Compiling for this machine. That takes up to a minute, and only the first time.", err=True)

    with _listening("numba:compile", say_once):
        yield
