"""Normalisation of the different spellings of one instrument's address."""

import re
import socket
import sys
from pathlib import Path

# On these ports an instrument serves the same commands as over VXI-11. Any other port may belong to another instrument.
_SCPI_SOCKET_PORTS = ("4000", "5024", "5025", "5555", "7655")


def get_serial_port_name(address: str) -> str:
    """Return the port name that pyserial accepts for `address`, which may have VISA's form ASRL3::INSTR."""
    visa_match = re.fullmatch(r"(?i)asrl(.+?)(?:::instr)?", address.strip())
    if not visa_match:
        return address
    if not visa_match[1].isdecimal():
        return visa_match[1]
    return f"COM{int(visa_match[1])}" if sys.platform == "win32" else f"/dev/ttyS{int(visa_match[1]) - 1}"


def is_gpib(address: str) -> bool:
    """Return whether `address` is on GPIB, directly or behind a network gateway."""
    return bool(re.match(r"(?i)gpib|tcpip\d*::[^:]+::gpib", address.strip()))


def normalize_address(address: str) -> str:
    """Return a key that is equal for the common spellings of one instrument's `address`."""
    address = get_serial_port_name(address).strip()
    if address.startswith("/dev/"):
        return str(Path(address).resolve())
    address = address.lower()
    usb_match = re.match(r"usb\d*::\w+::\w+::([^:]+)", address)
    if usb_match:
        return f"usb {usb_match[1]}"
    gpib_match = re.match(r"gpib(\d*)::(\d+)", address)
    if gpib_match:
        return f"gpib{int(gpib_match[1] or 0)} {int(gpib_match[2])}"
    serial_server_match = re.match(r"(?:socket|rfc2217)://([^:]+):(\d+)", address)
    if serial_server_match:
        return f"{_resolve_host(serial_server_match[1])} {int(serial_server_match[2])}"
    network_match = re.match(r"tcpip\d*::([^:,]+)(?:,0*(\d+))?(?:::0*(\d+)::socket|::(gpib[^:]+))?", address)
    if network_match:
        host, core_port, socket_port, gateway_device = network_match.groups("")
        host = _resolve_host(host)
        port = core_port or socket_port
        is_scpi_port = port in _SCPI_SOCKET_PORTS and not host.startswith("127.")
        return f"{host} {gateway_device or ('' if is_scpi_port else port)}"
    return address


def _resolve_host(host: str) -> str:
    try:
        return socket.gethostbyname(host)
    except OSError, UnicodeError:
        return host  # the connection attempt reports the resolution error
