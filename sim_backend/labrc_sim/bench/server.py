"""One emulated instrument on a loopback TCP port."""

import contextlib
import re
import socket
import threading
import time
from collections.abc import Callable
from io import BufferedReader
from typing import Any, BinaryIO

from labrc_sim.instruments.device import Device, Reply
from labrc_sim.optics.faults import BLOCK_FAULT_KINDS, MESSAGE_FAULT_KINDS, REPLY_FAULT_KINDS

_BLOCK_HEADER = re.compile(rb"(?<=[ ,])#([1-9])(\d+)")
_MAX_LINE_BYTES = 1 << 20
_CHUNK_BYTES = 1 << 18
_MAX_BLOCK_BYTES = 1 << 28

Send = Callable[[bytes | memoryview], object]


def read_message(stream: BinaryIO) -> tuple[str, bytes | None]:
    """Return the next message and its binary block, or None if it has no block. Raise EOFError on disconnection."""
    line = stream.readline(_MAX_LINE_BYTES)
    payload = None
    header_match = _BLOCK_HEADER.search(line)
    if header_match:
        digit_count = int(header_match[1])
        payload_start = header_match.start(2) + digit_count
        payload_length = int(header_match[2][:digit_count])
        if payload_length > _MAX_BLOCK_BYTES:
            raise EOFError
        received_bytes = line[payload_start:] + stream.read(max(payload_length - (len(line) - payload_start), 0))
        payload = received_bytes[:payload_length]
        remainder = received_bytes[payload_length:]
        line = line[: header_match.start() + 1] + (
            remainder if remainder.endswith(b"\n") else remainder + stream.readline(_MAX_LINE_BYTES)
        )
    if not line.endswith(b"\n"):
        raise EOFError
    return line.decode("latin-1").strip(), payload


class DeviceServer:
    """A TCP server for one device. Faults use real time regardless of the bench's clock, as client timeouts do."""

    def __init__(self, device: Device, role: str) -> None:
        self.device = device
        self._role = role
        self.takes_one_client = False  # if true, refuse a second connection, as a USB instrument does
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._clients: set[socket.socket] = set()
        self._closed = threading.Event()
        self._refusal_end_s = 0.0
        self._last_block = memoryview(b"")
        threading.Thread(target=self._accept_clients, name=f"emulated {device.driver}", daemon=True).start()

    @property
    def address(self) -> str:
        if self.device.is_serial:
            return f"socket://127.0.0.1:{self.port}"
        return f"TCPIP::127.0.0.1::{self.port}::SOCKET"

    def close(self) -> None:
        self._closed.set()
        for connection in (self._listener, *self._clients):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)  # unblocks the thread that is waiting on this socket
            connection.close()

    def _accept_clients(self) -> None:
        with contextlib.suppress(OSError):
            while not self._closed.is_set():
                client, _ = self._listener.accept()
                if time.monotonic() < self._refusal_end_s or self._is_busy():
                    client.close()  # the listener stays open, so that no other process can bind the port
                    continue
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._clients.add(client)
                threading.Thread(target=self._serve_client, args=(client,), daemon=True).start()

    def _is_busy(self) -> bool:
        if self.takes_one_client and self._clients:
            self._closed.wait(0.05)  # lets the thread of a client that has just disconnected exit
        return self.takes_one_client and bool(self._clients)

    def _serve_client(self, client: socket.socket) -> None:
        with contextlib.suppress(OSError, EOFError), client, client.makefile("rb") as stream:
            self._serve_connection(client, stream)
        self._clients.discard(client)

    def _serve_connection(self, client: socket.socket, stream: BufferedReader) -> None:
        while stream.peek():
            self._handle_message(stream, client.sendall)

    def _handle_message(self, stream: "BufferedReader[Any]", send: Send) -> None:
        """Read one message from `stream`, execute it and send the reply. Raise EOFError to close the connection."""
        device = self.device
        message_prefix = stream.peek()[:60].partition(b"\n")[0].decode("latin-1")
        fault = device.plant.faults.take_due_fault(MESSAGE_FAULT_KINDS, self._role, message_prefix)
        if fault:
            if fault.kind == "closed_port":
                self._refusal_end_s = time.monotonic() + fault.seconds
            elif fault.kind == "stops_reading":
                self._closed.wait(fault.seconds)
            raise EOFError
        start_s = device.clock.now()
        message, payload = read_message(stream)
        self._wait_for_transfer(start_s, len(payload or b""))
        start_s = device.clock.now()
        with device.plant.lock:
            reply = device.execute_message(message, payload)
        if reply is not None:
            self._send_reply(send, message, reply, max(start_s + device.reply_time_s, device.busy_until_s))

    def _send_reply(self, send: Send, message: str, reply: Reply, due_s: float) -> None:
        self._wait_for_transfer(due_s, 0)
        fault_kinds = REPLY_FAULT_KINDS + BLOCK_FAULT_KINDS if isinstance(reply, memoryview) else REPLY_FAULT_KINDS
        fault = self.device.plant.faults.take_due_fault(fault_kinds, self._role, message)
        fault_kind, fault_duration_s = (fault.kind, fault.seconds) if fault else ("", 0.0)
        chunks: list[bytes | memoryview] = (
            [reply.encode("latin-1") + self.device.terminator]
            if isinstance(reply, str)
            else self._encode_block(reply, fault_kind)
        )
        if fault_kind == "garbled":  # emulates a wrong baud rate
            chunks = [bytes(byte * 7 % 128 + 128 for byte in chunks[0][:40]) + b"\n"]
        elif fault_kind == "silent":
            chunks = []
        elif fault_kind.endswith("mid_block"):
            chunks = [chunks[0], *(chunk[: len(chunk) // 2] for chunk in chunks[1:2])]
        elif fault_kind == "late_reply":
            self._closed.wait(fault_duration_s)
        sent_bytes = 0
        for chunk in chunks:
            if len(chunks) > 1:  # the transfer time of a text reply is negligible
                sent_bytes += len(chunk)
            self._wait_for_transfer(due_s, sent_bytes)
            if fault_kind == "slow":
                self._closed.wait(fault_duration_s / len(chunks))
            send(chunk)
        if fault_kind == "closed_mid_block":
            raise EOFError

    def _encode_block(self, data: memoryview, fault_kind: str) -> list[bytes | memoryview]:
        previous_block = self._last_block
        self._last_block = data
        if fault_kind == "stale_block" and len(previous_block):
            data = self._last_block = previous_block
        data = data[: {"empty_block": 0, "short_block": len(data) // 4 * 2}.get(fault_kind, len(data))]
        digit_count = self.device.block_digits
        block_header = "#0" if fault_kind == "indefinite_block" else f"#{digit_count}{len(data):0{digit_count}d}"
        terminator = self.device.terminator * {"no_terminator": 0, "two_terminators": 2}.get(fault_kind, 1)
        return [
            block_header.encode(),
            *(data[chunk_start : chunk_start + _CHUNK_BYTES] for chunk_start in range(0, len(data), _CHUNK_BYTES)),
            terminator,
        ]

    def _wait_for_transfer(self, start_s: float, byte_count: int) -> None:
        """Sleep until a transfer of `byte_count` bytes that began at `start_s` is complete, at the link's speed."""
        link_mb_per_s = self.device.plant.bench.link_mb_per_s
        clock = self.device.clock
        remaining_s = start_s + (byte_count / link_mb_per_s / 1e6 if link_mb_per_s else 0) - clock.now()
        if remaining_s > 0:
            clock.sleep(remaining_s)
