"""The listening socket."""

import os
import socket

from stream_rules.base.errors import BadInput


def listen(host: str, port: int) -> socket.socket:
    """Called before any long work: a taken port shows at once, and early callers wait in line."""
    if not 0 <= port <= 65535:
        raise BadInput(f"the port is a number from 0 to 65535, not {port}")
    try:
        family = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][0]
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise BadInput(f"cannot listen on {host}:{port}: {cause}; see --host and --port") from None


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
