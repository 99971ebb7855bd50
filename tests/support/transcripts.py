import socket
import threading
from contextlib import contextmanager, suppress

from labrc_drivers.connection import connect_instrument
from labrc_drivers.registry import get_driver_class
from labrc_sim import SimulatedClock


@contextmanager
def replay_transcript(
    role, driver, script, terminator=b"\n", error_check=("SYST:ERR?", '+0,"No error"'), serial=False, **keys
):
    transcript_entries = []
    for line in filter(None, map(str.strip, script.split("\n"))):
        transcript_entries += [(line[0], line[2:].removesuffix(" !"))] if line != "!" else []
        transcript_entries += [(">", error_check[0]), ("<", error_check[1])] if line.endswith("!") else []
    expected_bytes, received_bytes = (
        b"".join(text.encode("latin-1") + b"\n" for direction, text in transcript_entries if direction == ">"),
        bytearray(),
    )

    def serve_transcript():
        with listener.accept()[0] as client, client.makefile("rb") as stream:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for direction, text in transcript_entries:
                if direction == "<":
                    client.sendall(text.encode("latin-1") + terminator)
                else:
                    received_bytes.extend(stream.readline())
            with suppress(ConnectionResetError):  # a block's terminator is left unread
                received_bytes.extend(stream.read())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        (server := threading.Thread(target=serve_transcript, daemon=True)).start()
        port = listener.getsockname()[1]
        address = f"socket://127.0.0.1:{port}" if serial else f"TCPIP::127.0.0.1::{port}::SOCKET"
        config = get_driver_class(role, driver).Config(
            driver=driver, address=address, visa_library="@py", timeout_s=0.5, **keys
        )
        try:
            with connect_instrument(role, config, SimulatedClock()) as instrument:
                yield instrument
        finally:
            server.join(2)
            assert received_bytes.split(b"\n") == expected_bytes.split(b"\n")


def acquire_record(scope, rate_hz, duration_s):
    scope.configure(rate_hz, duration_s, -0.2, 1.0)
    scope.arm()
    return scope.fetch()
