"""The events that the worker process sends to the window."""

from enum import Enum, StrEnum, auto


class LaserState(StrEnum):
    ON = "on"
    OFF = "off"
    UNKNOWN = "unknown"
    UNSAFE = "unsafe"  # an output could not be turned off


class WorkerEvent(Enum):
    """The type of an event. Each event is sent as a (type, payload) pair."""

    LASER = auto()  # payload: a LaserState
    MESSAGE = auto()  # payload: the message text
    SETTINGS = auto()  # payload: the reservoir's settings
    VIEW = auto()  # payload: a LiveView
    CLIPPED = auto()
    ENDED = auto()
