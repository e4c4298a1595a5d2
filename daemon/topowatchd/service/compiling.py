"""A first start spends a long time in numba's compiler, on the loop's own thread. That is progress, not a hang."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def reporting_compiler_passes(on_progress: Callable[[], None]) -> Iterator[None]:
    from numba.core import event

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            on_progress()

        on_end = on_start

    with event.install_listener("numba:run_pass", Listener()):
        yield
