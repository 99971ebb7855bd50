import math
import os
import select
import socket
import threading
import time

import pytest
import serial

from labrc_drivers import InstrumentError, LinkError, Rig, RigFile
from labrc_drivers.connection import connect_instrument

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def attach_pty(virtual_bench):
    """Return a function that bridges a role's emulator to a pseudo-terminal, and returns its config and the terminal."""
    pytest.importorskip("termios", reason="pseudo-terminals are POSIX only")
    master_fd, slave_fd = os.openpty()
    stop_event, bridges = threading.Event(), []

    def run_bridge(port):
        with socket.create_connection(("127.0.0.1", port)) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while not stop_event.is_set():
                for readable_endpoint in select.select([master_fd, connection], [], [], 0.02)[0]:
                    os.write(
                        master_fd, connection.recv(999)
                    ) if readable_endpoint is connection else connection.sendall(os.read(master_fd, 999))

    def start_bridge(role):
        bridges.append(threading.Thread(target=run_bridge, args=[virtual_bench.servers[role].port]))
        bridges[0].start()
        rig_tables = virtual_bench.rig()
        rig_tables[role] |= {"address": os.ttyname(slave_fd), "timeout_s": 0.2}
        return RigFile.parse(rig_tables).tables[role], slave_fd

    yield start_bridge
    stop_event.set()
    bridges[0].join()
    os.close(master_fd)
    os.close(slave_fd)


def test_connect_garbled_reply_suggests_baud_rate(virtual_bench):
    virtual_bench.inject("garbled", "switch", times=math.inf)
    rig_tables = virtual_bench.rig()
    rig_tables["switch"]["timeout_s"] = 0.1
    with pytest.raises(InstrumentError, match=r"\[switch\].*baud rate"):
        Rig(RigFile.parse(rig_tables))


def test_open_port_timeout_is_never_reassigned(connect, monkeypatch):
    _, rig = connect()
    timeout_assignments = []
    monkeypatch.setattr(
        serial.SerialBase,
        "timeout",
        property(lambda port: port._timeout, lambda *arguments: timeout_assignments.append(arguments)),
    )
    rig.switch.move_to(2)
    assert timeout_assignments == []


def test_osw22_on_pty_sets_port_and_moves(virtual_bench, attach_pty):
    import termios

    config, terminal = attach_pty("switch")
    with connect_instrument("switch", config, virtual_bench.clock) as switch:
        switch.move_to(2)
        _, _, flags, _, baud_rate_code, *_ = termios.tcgetattr(terminal)
        assert (baud_rate_code, flags & termios.CSTOPB, virtual_bench.plant.switch_state) == (termios.B115200, 0, 2)


@pytest.mark.bench(instruments={"bias": "e3631a"})
def test_e3631a_on_pty_discards_late_reply(virtual_bench, attach_pty):
    import termios

    config, terminal = attach_pty("bias")
    with connect_instrument("bias", config, virtual_bench.clock) as bias:
        bias.ramp_to(3)
        _, _, flags, _, baud_rate_code, *_ = termios.tcgetattr(terminal)
        assert baud_rate_code == termios.B9600 and flags & termios.CSTOPB
        virtual_bench.inject("late_reply", "bias", on="OUTP?", seconds=0.3)
        with pytest.raises(LinkError, match="no reply"):
            bias.link.query("OUTP?")
        assert bias.link.query("APPL? P25V") == '"3.000000,0.010000"'
        time.sleep(0.05)
        assert bias.link.query("OUTP:TRAC?") == "0"
