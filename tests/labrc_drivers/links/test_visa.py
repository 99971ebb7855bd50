import socket
import threading
from importlib.util import find_spec

import numpy as np
import pytest

from labrc_drivers import InstrumentError, LinkError, Rig, RigFile
from labrc_drivers.links.visa import VisaLink


@pytest.fixture
def start_peer():
    """Return a function that starts a server, which sends `reply` to its first line and stops reading, and links to it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        clients = []

        def serve_reply(reply):
            clients.append(listener.accept()[0])
            clients[0].recv(100)
            clients[0].sendall(reply)

        def start_server(reply=b""):
            threading.Thread(target=serve_reply, args=[reply], daemon=True).start()
            return VisaLink("peer", f"TCPIP::127.0.0.1::{listener.getsockname()[1]}::SOCKET", 0.2, "@py")

        yield start_server
        for client in clients:
            client.close()


@pytest.mark.parametrize("terminator", [b"", b"\n", b"\r\n", b"\n\n"])
@pytest.mark.parametrize("header", [b"#6100000", b"#0"])
def test_query_block_of_line_feeds_is_read_completely(start_peer, header, terminator):
    link = start_peer(header + b"\n" * 100_000 + terminator + b"next\n")
    assert link.query_block("DATA?", 100_000) == b"\n" * 100_000
    assert link.query("NEXT?") == "next"


def test_write_block_peer_stops_reading_times_out(start_peer, monkeypatch):
    monkeypatch.setattr("labrc_drivers.links.visa.MIN_TRANSFER_BYTES_PER_S", 1e9)
    with pytest.raises(LinkError, match="no reply within"):
        start_peer().write_block("DATA ", bytes(50_000_000))


def test_connect_closed_port_or_missing_library_names_the_remedy(virtual_bench):
    with socket.socket() as bound_socket:  # bound but not listening
        bound_socket.bind(("127.0.0.1", 0))
        with pytest.raises(LinkError, match="refused"):
            VisaLink("laser", f"TCPIP::127.0.0.1::{bound_socket.getsockname()[1]}::SOCKET", 1, "@py").query("*IDN?")
    rig_tables = virtual_bench.rig()
    rig_tables["bias"] = {"driver": "ni", "address": "Dev9/ao1", "min_v": -1, "max_v": 1}
    with pytest.raises(InstrumentError, match=r"Install NI-DAQmx|-200220"):
        Rig(RigFile.parse(rig_tables))


def test_usb_without_pyusb_names_the_package():
    if find_spec("usb"):
        pytest.skip("PyUSB is installed")
    with pytest.raises(InstrumentError, match="pip install pyusb"):
        VisaLink("laser", "USB0::0x1313::0x804A::M0::INSTR", 1, "@py").query("*IDN?")


def test_query_block_over_vxi11_reads_to_end_of_message(connect):
    _, rig = connect(transport="vxi11", instruments={"digitizer": "mso5"})
    assert rig.digitizer.config.address.endswith("::INSTR")
    header_size = len("#565529")
    # The first reply's third chunk contains only its line feed.
    for point_count in (
        (65536 * 2 - header_size - 1) // 2,
        100_000,
    ):
        rig.awg.load(np.zeros(16), 1e6)
        rig.digitizer.configure(1.25e6, point_count / 1.25e6, -1, 1)
        rig.digitizer.arm()
        rig.awg.fire()
        assert rig.digitizer.fetch().codes.size == point_count and rig.digitizer.errors() == []
