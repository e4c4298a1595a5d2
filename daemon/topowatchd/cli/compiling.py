"""A command's first run on a machine compiles the kernels, which would otherwise look like a hang."""

from collections.abc import Iterator
from contextlib import contextmanager

import click


@contextmanager
def announcing_compilation() -> Iterator[None]:
    from numba.core import event

    class Listener(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, _: object) -> None:
            if not self.said:
                self.said = True
                click.echo("Compiling for this machine. That takes up to a minute, and only the first time.", err=True)

        def on_end(self, _: object) -> None:
            """Nothing to say."""

    with event.install_listener("numba:compile", Listener()):
        yield
