"""A pyserial link to a port name or to a URL such as socket://host:port."""

import socket
import time
from typing import Any

from labrc_drivers.addresses import get_serial_port_name
from labrc_drivers.links.link import Link

# The port's timeout is set once. On Windows each change reprograms the port and corrupts bytes that are being sent.
_READ_TIMEOUT_S = 0.02


class SerialLink(Link):
    def __init__(self, name: str, address: str, timeout_s: float, **port_settings: Any) -> None:
        super().__init__(name, address, timeout_s)
        self._port_settings = port_settings
        self._port: Any = None

    def _open(self) -> None:
        import serial

        self._port = serial.serial_for_url(
            get_serial_port_name(self.address),
            timeout=_READ_TIMEOUT_S,
            write_timeout=self.timeout_s,
            **self._port_settings,
        )
        self._port.reset_input_buffer()
        tcp_socket = getattr(self._port, "_socket", None)
        if tcp_socket:  # without TCP_NODELAY, a write followed by a query stalls for 40 ms
            tcp_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _close(self) -> None:
        port = self._port
        self._port = None
        tcp_socket = getattr(port, "_socket", None)
        if tcp_socket:
            port.is_open = False  # closing a socket:// port through pyserial would sleep for 0.3 s
            tcp_socket.close()
        elif port is not None:
            port.close()

    def _send(self, data: bytes, timeout_s: float) -> None:
        self._port.write(data)

    def _read_line(self, timeout_s: float) -> bytes:
        deadline = time.monotonic() + timeout_s
        line = b""
        while not line.endswith(b"\n") and time.monotonic() < deadline:
            line += self._port.read_until(b"\n")
        if not line.endswith(b"\n") and line.isascii():  # a wrong baud rate gives bytes but no line
            raise TimeoutError
        return line
