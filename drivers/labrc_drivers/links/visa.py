"""A PyVISA link, with binary block transfers."""

import socket
import threading
import time
from contextlib import suppress
from typing import Any

from labrc_drivers.errors import InstrumentError
from labrc_drivers.links.link import Link, get_remaining_s, wire_log

MIN_TRANSFER_BYTES_PER_S = 250e3  # the minimum throughput that transfer timeouts assume
_CHUNK_BYTES = 1 << 18
_SOCKET_BUFFER_BYTES = 4096  # a write of at most this size cannot block


class VisaLink(Link):
    def __init__(self, name: str, address: str, timeout_s: float, library: str = "") -> None:
        super().__init__(name, address, timeout_s)
        self._library = library
        self._is_stream = address.upper().endswith("::SOCKET")  # a socket has no end-of-message signal
        self._resource: Any = None
        self._socket: socket.socket | None = None
        self._read_size_bytes = _CHUNK_BYTES
        self._is_message_complete = False  # whether the last read reached the end of its message

    def preload(self) -> None:
        import pyvisa

        with suppress(ValueError, OSError):  # `_open` reports a missing VISA library
            pyvisa.ResourceManager(self._library)

    def write_block(self, command: str, payload: bytes) -> None:
        """Send `command` with a definite-length block as its last parameter."""
        length_digits = str(len(payload))
        header = f"{command}#{len(length_digits)}{length_digits}"
        timeout_s = self.timeout_s + len(payload) / MIN_TRANSFER_BYTES_PER_S
        with self._guard_exchange(header, timeout_s):
            self._send(b"".join((header.encode("ascii"), payload, b"\n")), timeout_s)

    def query_block(self, message: str, expected_bytes: int) -> bytearray:
        """Send `message` and return the payload of the reply's block, which may be shorter than `expected_bytes`.

        The payload is read with the terminator disabled, because each line feed in it would otherwise cost a read.
        """
        timeout_s = self.timeout_s + expected_bytes / MIN_TRANSFER_BYTES_PER_S
        with self._guard_exchange(message, timeout_s):
            self._send(message.encode("ascii") + b"\n", self.timeout_s)
            deadline = time.monotonic() + timeout_s
            receive_buffer = bytearray()
            self._resource.read_termination = None
            while not (receive_buffer := receive_buffer.lstrip(b"\r\n")):
                self._read_until_size(receive_buffer, 1, deadline)
            self._read_until_size(receive_buffer, 2, deadline)
            if receive_buffer[:1] != b"#" or not receive_buffer[1:2].isdigit():
                raise ValueError(f"the reply is not a binary block: it starts with {bytes(receive_buffer[:12])!r}")
            header_size = 2 + int(receive_buffer[1:2])
            self._read_until_size(receive_buffer, header_size, deadline)
            payload_size = (
                int(receive_buffer[2:header_size]) if header_size > 2 else expected_bytes
            )  # `#0` states no length
            if payload_size > expected_bytes:
                raise ValueError(f"the block has {payload_size} bytes but at most {expected_bytes} were expected")
            del receive_buffer[:header_size]
            self._read_until_size(receive_buffer, payload_size, deadline)
            if not self._is_stream and not self._is_message_complete and len(receive_buffer) == payload_size:
                self._read_until_size(
                    receive_buffer, payload_size + 1, deadline
                )  # an unread line feed would be error -410 at the next command
            del receive_buffer[payload_size:]
            self._resource.read_termination = "\n"
        wire_log.debug("%s -> block of %d bytes", self.name, payload_size)
        return receive_buffer

    def _read_until_size(self, data: bytearray, size: int, deadline: float) -> None:
        from pyvisa.constants import StatusCode

        resource = self._resource
        with resource.ignore_warning(StatusCode.success_max_count_read):
            while len(data) < size:
                byte_count = min(size - len(data), _CHUNK_BYTES) if self._is_stream else self._read_size_bytes
                resource.timeout = 1e3 * min(
                    get_remaining_s(deadline), self.timeout_s + byte_count / MIN_TRANSFER_BYTES_PER_S
                )
                chunk, read_status = resource.visalib.read(resource.session, byte_count)
                data += chunk
                self._is_message_complete = read_status != StatusCode.success_max_count_read

    def _open(self) -> None:
        import pyvisa

        try:
            # The manager is shared by the whole process, so it is never closed here.
            resource_manager = pyvisa.ResourceManager(self._library)
            self._resource = resource_manager.open_resource(self.address, open_timeout=round(1e3 * self.timeout_s))
        except ValueError as error:
            lacks_usb_backend = self.address.upper().startswith("USB") and "install" in str(error).lower()
            cause = (
                "USB needs PyUSB and libusb (pip install pyusb libusb-package), or NI-VISA"
                if lacks_usb_backend
                else error
            )
            raise InstrumentError(f"cannot open {self.name} at {self.address}: {cause}") from error
        except Exception as error:
            if "could not connect" in str(error):  # on Windows, pyvisa-py gives only a number after that
                raise ConnectionError("the connection was refused, or nothing answered") from error
            raise
        self._resource.read_termination = "\n"
        session = getattr(resource_manager.visalib, "sessions", {}).get(self._resource.session)
        connection = getattr(session, "interface", None)
        if isinstance(connection, socket.socket):
            # pyvisa-py offers no setting for either option. Without TCP_NODELAY, a query after a write stalls for
            # 40 ms; without `max_recv_size`, blocks are read in 4 kB chunks.
            self._socket = connection
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            session.max_recv_size = _CHUNK_BYTES  # type: ignore[union-attr]
        elif not self._is_stream:
            # Over VXI-11, pyvisa-py subtracts the total elapsed time from a read's timeout after each chunk.
            self._read_size_bytes = min(getattr(session, "max_recv_size", _CHUNK_BYTES), _CHUNK_BYTES)
            with suppress(pyvisa.VisaIOError):  # USB does not support a device clear
                self._resource.clear()

    def _close(self) -> None:
        resource = self._resource
        self._resource = None
        self._socket = None
        if resource is not None:
            resource.close()

    def _send(self, data: bytes, timeout_s: float) -> None:
        self._resource.timeout = 1e3 * timeout_s
        if self._socket is None or len(data) <= _SOCKET_BUFFER_BYTES:
            self._resource.write_raw(data)
            return
        # pyvisa-py's socket writes have no timeout: only a shutdown unblocks one whose peer stopped reading.
        deadline = time.monotonic() + timeout_s
        timeout_timer = threading.Timer(timeout_s, self._socket.shutdown, [socket.SHUT_RDWR])
        timeout_timer.start()
        try:
            self._resource.write_raw(data)
        except OSError:
            get_remaining_s(deadline)
            raise
        finally:
            timeout_timer.cancel()

    def _read_line(self, timeout_s: float) -> bytes:
        self._resource.timeout = 1e3 * timeout_s
        return self._resource.read_raw()

    def _is_timeout(self, error: Exception) -> bool:
        return super()._is_timeout(error) or getattr(error, "abbreviation", "") == "VI_ERROR_TMO"
