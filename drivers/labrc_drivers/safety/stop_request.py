"""The request by which `labrc off` reaches the process that holds a rig.

A request is a file, so it works across user accounts, needs no open port, and persists while a holder is suspended. The
holder reserves a file for the request and one for its reply. Both are activated by renaming, which needs no free space.
"""

import json
from collections.abc import Iterable
from contextlib import suppress

from labrc_drivers.locks import get_lock_directory, read_shared, remove_shared, write_shared

_REPLY_SIZE_BYTES = 256  # large enough for the claim names of all outputs


class StopRequest:
    def __init__(self, token: str) -> None:
        directory = get_lock_directory()
        self._request_path = directory / f"{token}.stop"
        self._reply_path = directory / f"{token}.stopped"
        self._reserved_request_path = directory / f"{token}.stop-reserved"
        self._reserved_reply_path = directory / f"{token}.stopped-reserved"

    def reserve_files(self) -> None:
        write_shared(self._reserved_request_path, "")
        write_shared(self._reserved_reply_path, " " * _REPLY_SIZE_BYTES)

    def send(self) -> None:
        with suppress(OSError):
            self._reply_path.replace(self._reserved_reply_path)  # the reply to an earlier request
        try:
            self._reserved_request_path.replace(self._request_path)
        except OSError:
            write_shared(self._request_path, "")

    def is_pending(self) -> bool:
        return self._request_path.exists()

    def accept(self) -> None:
        """Clear the request. Call it before acting, so that a request which arrives meanwhile is not lost."""
        with suppress(FileNotFoundError):
            self._request_path.replace(self._reserved_request_path)

    def write_reply(self, claim_names: Iterable[str]) -> None:
        """Reply with the `claim_names` of the outputs that read as off."""
        reply = json.dumps(list(claim_names)).ljust(_REPLY_SIZE_BYTES)
        try:
            with self._reserved_reply_path.open("r+", encoding="utf-8") as file:
                file.write(reply)
            self._reserved_reply_path.replace(self._reply_path)
        except OSError:
            write_shared(self._reply_path, reply)

    def read_reply(self) -> list[str] | None:
        """Return the claim names in the holder's reply, or None if it has not replied."""
        reply = read_shared(self._reply_path)
        return json.loads(reply) if reply else None

    def remove_files(self) -> None:
        for path in (self._request_path, self._reply_path, self._reserved_request_path, self._reserved_reply_path):
            remove_shared(path)
