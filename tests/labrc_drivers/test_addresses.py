import socket

from labrc_drivers.addresses import get_serial_port_name, is_gpib, normalize_address


def test_visa_serial_and_gateway_addresses_are_normalized(monkeypatch):
    assert get_serial_port_name("ASRL/dev/ttyUSB0::INSTR") == "/dev/ttyUSB0" and get_serial_port_name("COM3") == "COM3"
    assert is_gpib("TCPIP::192.0.2.1::gpib0,5::INSTR") and not is_gpib("ASRL3::INSTR")
    assert normalize_address("TCPIP::192.0.2.1::4001::SOCKET") != normalize_address("TCPIP::192.0.2.1::4002::SOCKET")
    monkeypatch.setattr("sys.platform", "win32")
    assert normalize_address("ASRL3::INSTR") == normalize_address("COM3")


def test_normalize_address_equivalent_spellings_are_equal(monkeypatch):
    monkeypatch.setattr(socket, "gethostbyname", lambda host: "192.0.2.2" if host.startswith("lab-awg") else host)
    spellings = ["TCPIP0::lab-awg::5025::SOCKET", "tcpip::LAB-AWG.example::inst0::INSTR", "TCPIP::192.0.2.2::INSTR"]
    assert len(set(map(normalize_address, spellings))) == 1
    assert normalize_address("USB0::0x1313::0x804A::M1::INSTR") == normalize_address("USB::4883::32842::M1::0::INSTR")
    assert normalize_address("GPIB::5") == normalize_address("GPIB0::5::INSTR") != normalize_address("GPIB1::5::INSTR")
    assert normalize_address("TCPIP::gateway::gpib0,5::INSTR") != normalize_address("TCPIP::gateway::gpib0,6::INSTR")
