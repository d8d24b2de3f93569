"""Serves the console on a loopback port."""

import logging
from typing import cast

from waitress.server import TcpWSGIServer, create_server

from sluice.ports import SluiceError
from sluice_cli.services.connection import Connection
from sluice_cli.web.access import Access
from sluice_cli.web.app import MAX_REQUEST_BYTES, create_app
from sluice_cli.web.console import Console
from sluice_cli.web.tasks import Tasks

THREADS = 16


class Server:
    def __init__(self, connection: Connection, port: int, *, is_read_only: bool) -> None:
        self._access, self._tasks = Access(is_read_only=is_read_only), Tasks(connection.note)
        app = create_app(Console(connection, self._tasks, self._access))
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It warns of any short wait.
        try:
            server = create_server(
                app,
                host="127.0.0.1",
                port=port,
                threads=THREADS,
                # This is higher, so that the app can explain its own limit.
                max_request_body_size=2 * MAX_REQUEST_BYTES,
            )
        except OSError as error:
            raise SluiceError(f"Port {port} cannot be used: {error.strerror}.") from None
        self._server = cast(TcpWSGIServer, server)
        self._access.port = self._server.socket.getsockname()[1]  # type: ignore[union-attr]

    @property
    def link(self) -> str:
        return self._access.link

    def run(self) -> list[str]:
        """Serves until Ctrl-C or an exit. Returns a sentence on each action that was under way."""
        try:
            self._server.run()
        finally:
            self._server.close()
            stopped = self._tasks.close()
        return [f"{t.title}: {t.outcome.text if t.outcome else 'Interrupted.'}" for t in stopped]
