"""Serves a review on loopback."""

import logging
import signal
import socket
import webbrowser
from contextlib import suppress

import uvicorn

from pollen_lab.core.errors import UserError
from pollen_lab.review.api import build_app
from pollen_lab.review.desk import Desk

log = logging.getLogger(__name__)

HOST = "127.0.0.1"


def listen(port: int) -> socket.socket:
    """Port 0 takes any that is free."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise UserError(f"Port {port} cannot be used ({error.strerror}). Give another with --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else each answer waits 40 ms for an ACK
    return listener


def serve(desk: Desk, listener: socket.socket, browser: bool) -> None:
    """Until Ctrl+C."""
    address = f"http://{HOST}:{listener.getsockname()[1]}/"
    config = uvicorn.Config(
        build_app(desk), log_level="warning", ws="none", proxy_headers=False, timeout_graceful_shutdown=5
    )
    log.info("Decisions are kept in %s\nOpen %s in a browser. Ctrl+C stops the review.", desk.folder, address)
    if browser:
        webbrowser.open(address)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the summaries are still written
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
