"""An emulated instrument behind VXI-11's core channel, which is ONC RPC over TCP.

There is no port mapper, so the address includes the port number, which pyvisa-py supports.
"""

import socket
import struct
from io import BufferedReader, BytesIO

from labrc_sim.bench.server import DeviceServer

_CREATE_LINK, _WRITE, _READ, _CLEAR, _DESTROY_LINK = 10, 11, 12, 15, 23
_LAST_FRAGMENT = 1 << 31
_END_FLAG = 8
_TERMINATOR_FLAG = 128
_COUNT_REACHED, _TERMINATOR_MATCHED, _END_OF_MESSAGE = 1, 2, 4
_NOT_SUPPORTED, _TIMED_OUT = 8, 15
_MAX_CHUNK_BYTES = 1 << 16
_MAX_CALL_BYTES = _MAX_CHUNK_BYTES + 1024


def _pack_uint32(*values: int) -> bytes:
    return struct.pack(f">{len(values)}I", *values)


def _pack_opaque(data: bytes | bytearray) -> bytes:
    return _pack_uint32(len(data)) + data + bytes(-len(data) % 4)


def _read_call(stream: BufferedReader) -> tuple[int, int, bytes]:
    """Read one RPC call, and return its transaction ID, procedure number and encoded arguments."""
    call_bytes = b""
    is_last = 0
    while not is_last:
        header = stream.read(4)
        is_last, fragment_size = divmod(int.from_bytes(header), _LAST_FRAGMENT)
        if len(header) < 4 or len(call_bytes) + fragment_size > _MAX_CALL_BYTES:
            raise EOFError
        call_bytes += stream.read(fragment_size)
    if len(call_bytes) < 40:
        raise EOFError
    transaction_id, _, _, _, _, procedure = struct.unpack_from(">6I", call_bytes)
    return transaction_id, procedure, call_bytes[40:]  # skip the header, empty credentials and verifier


class Vxi11Server(DeviceServer):
    @property
    def address(self) -> str:
        return f"TCPIP::127.0.0.1,{self.port}::inst0::INSTR"

    def _serve_connection(self, client: socket.socket, stream: BufferedReader) -> None:
        input_buffer, output_buffer = bytearray(), bytearray()
        while True:
            transaction_id, procedure, arguments = _read_call(stream)
            if procedure == _CREATE_LINK:
                encoded_result = _pack_uint32(0, 1, 0, _MAX_CHUNK_BYTES)
            elif procedure == _WRITE:
                encoded_result = self._handle_write(arguments, input_buffer, output_buffer)
            elif procedure == _READ:
                encoded_result = self._handle_read(arguments, output_buffer)
            elif procedure in (_CLEAR, _DESTROY_LINK):
                input_buffer.clear()
                output_buffer.clear()
                encoded_result = _pack_uint32(0)
            else:
                encoded_result = _pack_uint32(_NOT_SUPPORTED, 0, 0)
            reply = _pack_uint32(transaction_id, 1, 0, 0, 0, 0) + encoded_result
            client.sendall(_pack_uint32(_LAST_FRAGMENT | len(reply)) + reply)

    def _handle_write(self, arguments: bytes, input_buffer: bytearray, output_buffer: bytearray) -> bytes:
        _, _, _, flags, byte_count = struct.unpack_from(">5I", arguments)
        input_buffer += arguments[20 : 20 + byte_count]
        if flags & _END_FLAG:
            if output_buffer:
                output_buffer.clear()
                with self.device.plant.lock:
                    self.device.interrupt_query()
            message_stream = BufferedReader(
                BytesIO(bytes(input_buffer) + (b"" if input_buffer.endswith(b"\n") else b"\n"))
            )
            input_buffer.clear()
            while message_stream.peek():
                self._handle_message(message_stream, output_buffer.extend)
        return _pack_uint32(0, byte_count)

    def _handle_read(self, arguments: bytes, output_buffer: bytearray) -> bytes:
        _, requested_size, timeout_ms, _, flags, terminator = struct.unpack_from(">6I", arguments)
        if not output_buffer or not timeout_ms:
            self._closed.wait(timeout_ms / 1e3)
            return _pack_uint32(_TIMED_OUT, 0) + _pack_opaque(b"")
        byte_count = min(requested_size, len(output_buffer), _MAX_CHUNK_BYTES)
        terminator_index = output_buffer.find(terminator, 0, byte_count) if flags & _TERMINATOR_FLAG else -1
        byte_count = byte_count if terminator_index < 0 else terminator_index + 1
        chunk = output_buffer[:byte_count]
        del output_buffer[:byte_count]
        reason_flags = (
            _COUNT_REACHED * (byte_count == requested_size)
            + _TERMINATOR_MATCHED * (terminator_index >= 0)
            + _END_OF_MESSAGE * (not output_buffer)
        )
        return _pack_uint32(0, reason_flags) + _pack_opaque(chunk)
