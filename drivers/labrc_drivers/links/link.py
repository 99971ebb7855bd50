"""A line-based text connection that is reopened after any failure."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from labrc_drivers.errors import LabrcError, LinkError, StoppedError
from labrc_drivers.links.forking import close_on_fork

wire_log = logging.getLogger("labrc.wire")


class Link:
    """A connection on which a late reply can never be mistaken for the reply to a later query.

    After an incomplete exchange, the next one opens a new connection. A serial or USB line can still deliver an old
    reply, so the link then queries the identity and discards everything before that reply.
    """

    def __init__(self, name: str, address: str, timeout_s: float) -> None:
        self.name = name
        self.address = address
        self.timeout_s = timeout_s
        self._is_synchronized = False
        self._is_closed = False
        self._identity_query = ""
        self._identity = ""

    @property
    def is_open(self) -> bool:
        return self._is_synchronized

    def preload(self) -> None:
        """Import the transport's library without contacting the instrument."""

    def identify(self, identity_query: str) -> str:
        """Send `identity_query` and return the reply. Reconnections accept only an instrument with that identity."""
        self._identity = ""
        self._is_closed = False
        self._identity = self.query(identity_query)
        self._identity_query = identity_query
        return self._identity

    def write(self, message: str) -> None:
        with self._guard_exchange(message, self.timeout_s):
            self._send(message.encode("ascii") + b"\n", self.timeout_s)

    def query(self, message: str, timeout_s: float = 0.0) -> str:
        """Send `message` and return the reply. `timeout_s` is added to the link's own timeout."""
        timeout_s += self.timeout_s
        with self._guard_exchange(message, timeout_s):
            self._send(message.encode("ascii") + b"\n", self.timeout_s)
            deadline = time.monotonic() + timeout_s
            reply = ""
            # skip a block's extra terminators and repeated identity replies
            while reply in ("", self._identity):
                reply = self._read_text_line(deadline)
            if not (reply.isascii() and reply.isprintable()):
                raise ValueError(
                    f"the reply {reply[:20]!a} is garbled. On a serial line, check the baud rate and parity"
                )
        return reply

    def close(self) -> None:
        """Close the link permanently, because another process may own the instrument afterwards."""
        self._is_closed = True
        self._disconnect()

    def _disconnect(self) -> None:
        self._is_synchronized = False
        with suppress(Exception):
            self._close()

    @contextmanager
    def _guard_exchange(self, message: str, timeout_s: float) -> Iterator[None]:
        if self._is_closed:
            raise StoppedError(f"the link to {self.name} has been closed: open the rig again")
        wire_log.debug("%s <- %s", self.name, message)
        try:
            if not self._is_synchronized:
                self._disconnect()
                with close_on_fork(self):
                    self._open()
                self._resynchronize()
            self._is_synchronized = False
            yield
            self._is_synchronized = True
        except LabrcError:
            raise
        except Exception as error:  # pyvisa-py raises plain Exception, among many others
            cause = f"no reply within {timeout_s:.3g} s" if self._is_timeout(error) else str(error) or repr(error)
            wire_log.debug("%s !! %s", self.name, cause)
            raise LinkError(f"{self.name} at {self.address} failed on {message!r}: {cause}") from error

    def _read_text_line(self, deadline: float) -> str:
        line = self._read_line(get_remaining_s(deadline)).decode("latin-1").strip()
        wire_log.debug("%s -> %.200s", self.name, line)
        return line

    def _resynchronize(self) -> None:
        if not self._identity:
            return
        wire_log.debug("%s <- %s", self.name, self._identity_query)
        self._send(self._identity_query.encode("ascii") + b"\n", self.timeout_s)
        deadline = time.monotonic() + self.timeout_s
        line = ""
        try:
            while not line.endswith(self._identity):
                line = self._read_text_line(deadline)
        except Exception as error:
            if line and self._is_timeout(error):
                raise ValueError(f"its identity changed from {self._identity!r} to {line[:80]!a}") from None
            raise

    def _is_timeout(self, error: Exception) -> bool:
        return isinstance(error, TimeoutError)

    def _open(self) -> None:
        raise NotImplementedError

    def _close(self) -> None:
        raise NotImplementedError

    def _send(self, data: bytes, timeout_s: float) -> None:
        raise NotImplementedError

    def _read_line(self, timeout_s: float) -> bytes:
        raise NotImplementedError


def get_remaining_s(deadline: float) -> float:
    remaining_s = deadline - time.monotonic()
    if remaining_s <= 0:
        raise TimeoutError
    return remaining_s
