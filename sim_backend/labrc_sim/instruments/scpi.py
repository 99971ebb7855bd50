"""SCPI syntax: short and long headers, optional nodes, compound messages and the error queue."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from labrc_sim.instruments.device import Device, Reply
from labrc_sim.optics.plant import Plant

Parser = Callable[[str], Any]


class ScpiError(Exception):
    def __init__(self, error_code: int, text: str) -> None:
        self.code = error_code
        self.text = text


class OutOfRangeError(ScpiError):
    def __init__(self) -> None:
        super().__init__(-222, "Data out of range")


class SettingsConflictError(ScpiError):
    def __init__(self) -> None:
        super().__init__(-221, "Settings conflict")


def _abbreviate_keyword(keyword: str) -> str:
    return re.sub("[a-z]", "", keyword)


@cache
def _compile_header_pattern(header: str) -> re.Pattern[str]:
    """Compile a header in the manuals' notation, such as `[:SOURce#]:VOLTage`, to a regular expression.

    `#` is a numeric suffix, which is passed to the handler.
    """
    pattern = re.sub(
        "[A-Z]+[a-z]+",
        lambda keyword_match: f"(?:{_abbreviate_keyword(keyword_match[0])}|{keyword_match[0].upper()})",
        header,
    )
    for notation, regex in (("*", r"\*"), ("[", "(?:"), ("]", ")?"), ("#", r"(\d?)")):
        pattern = pattern.replace(notation, regex)
    return re.compile(pattern)


@dataclass(frozen=True)
class NumberParser:
    """A parser of a number from `minimum` to `maximum`. It also accepts MIN and MAX if both limits are finite."""

    minimum: float = -math.inf
    maximum: float = math.inf

    def __call__(self, text: str) -> float:
        if text.upper() in ("MIN", "MINIMUM", "MAX", "MAXIMUM") and math.isfinite(self.maximum - self.minimum):
            return self.minimum if text.upper().startswith("MIN") else self.maximum
        if not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", text):
            raise ScpiError(-104, "Data type error")
        if not self.minimum <= float(text) <= self.maximum:
            raise OutOfRangeError()
        return float(text)


class ChoiceParser:
    """A parser that accepts the short or long form of any of `keywords`, and returns the short form."""

    def __init__(self, *keywords: str) -> None:
        self._short_forms = {
            keyword_form: _abbreviate_keyword(keyword)
            for keyword in keywords
            for keyword_form in (_abbreviate_keyword(keyword), keyword.upper())
        }

    def __call__(self, text: str) -> str:
        if text.upper() not in self._short_forms:
            raise ScpiError(-224, "Illegal parameter value")
        return self._short_forms[text.upper()]


def parse_boolean(text: str) -> bool:
    return ChoiceParser("ON", "OFF", "1", "0")(text) in ("ON", "1")


def parse_block(value: bytes | str) -> bytes | list[float]:
    """Return binary `value` unchanged, or parse text `value` as a comma-separated list of numbers."""
    return [NumberParser()(text) for text in value.split(",")] if isinstance(value, str) else value


@dataclass(frozen=True)
class _Command:
    pattern: re.Pattern[str]
    handler: Callable[..., Any]
    parsers: tuple[Callable[[Any], Any], ...]
    optional_count: int


class ScpiDevice(Device):
    """An instrument with a table of SCPI commands.

    Subclasses fill the table in `define_commands`, and set their defaults in `reset_settings`.
    """

    identity = ""  # the reply to *IDN?, as a template with a {serial} field
    error_queue_length = 20
    no_error_reply = '+0,"No error"'
    unknown_header_error = ScpiError(-113, "Undefined header")

    def __init__(self, plant: Plant) -> None:
        super().__init__(plant)
        self.errors: list[ScpiError] = []
        self._commands: dict[bool, list[_Command]] = {False: [], True: []}
        self.add_command("*IDN?", lambda: self.identity.format(serial=plant.bench.serial))
        self.add_command("*RST", self.reset_settings)
        self.add_command("*CLS", self.clear_status)
        self.add_command("*OPC?", self.query_operation_complete)
        self.add_command("*WAI", lambda: None)
        self.add_command(":SYSTem:ERRor[:NEXT]?", self._pop_error)
        self.define_commands()
        self.reset_settings()
        self.update_plant()

    def define_commands(self) -> None:
        raise NotImplementedError

    def reset_settings(self) -> None:
        raise NotImplementedError

    def update_plant(self) -> None:
        """Apply the instrument's settings to the plant. This runs after every command that is not a query."""

    def clear_status(self) -> None:
        self.errors.clear()

    def query_operation_complete(self) -> str:
        return "1"

    def format_number(self, value: float) -> str:
        return f"{value:.6E}"

    def add_command(
        self, header: str, handler: Callable[..., Any], *parsers: Callable[[Any], Any], optional_count: int = 0
    ) -> None:
        """Register a command, or a query if `header` ends in `?`.

        The last `optional_count` parameters may be omitted.
        """
        command = _Command(_compile_header_pattern(header.rstrip("?")), handler, parsers, optional_count)
        self._commands[header.endswith("?")].append(command)

    def add_setting(
        self,
        header: str,
        name: str,
        parser: Parser,
        setter: Callable[..., None] | None = None,
        get_channel: Callable[[int], object] | None = None,
    ) -> None:
        """Register a command that sets the attribute `name`, and a query that reads it.

        The attribute belongs to the instrument or, if `get_channel` is given, to the channel that it returns for the
        header's numeric suffix.
        """

        def get_owner(*suffix: int) -> object:
            return get_channel(*suffix) if get_channel else self

        self.add_command(header, setter or (lambda *args: setattr(get_owner(*args[:-1]), name, args[-1])), parser)
        self.add_command(header + "?", lambda *suffix: getattr(get_owner(*suffix), name))

    def interrupt_query(self) -> None:
        self.queue_error(ScpiError(-410, "Query INTERRUPTED"))

    def queue_error(self, error: ScpiError) -> None:
        if len(self.errors) < self.error_queue_length:
            self.errors.append(error)
        else:
            self.errors[-1] = ScpiError(-350, "Queue overflow")

    def execute_message(self, message: str, payload: bytes | None) -> Reply | None:
        replies = []
        path = ""
        for message_unit in filter(None, map(str.strip, message.split(";"))):
            header, _, arguments = message_unit.replace("\t", " ").partition(" ")
            if not header.startswith("*"):
                header = header if header.startswith(":") else f"{path}:{header}"
                path = header.rpartition(":")[0]
            try:
                reply = self._execute_command(header.upper(), arguments, payload)
            except ScpiError as error:
                self.queue_error(error)
                if -200 < error.code <= -100:  # a command error discards the rest of the message
                    break
                continue
            if isinstance(reply, memoryview):
                return reply
            if header.endswith("?"):
                replies.append(self._format_reply(reply))
        return ";".join(replies) if replies else None

    def _execute_command(self, header: str, arguments: str, payload: bytes | None) -> Any:
        is_query = header.endswith("?")
        for command in self._commands[is_query]:
            header_match = command.pattern.fullmatch(header.rstrip("?"))
            if header_match:
                break
        else:
            raise self.unknown_header_error
        argument_texts = [text.strip() for text in arguments.split(",")] if arguments.strip() else []
        # the block is given as a list of numbers
        if command.parsers[-1:] == (parse_block,) and argument_texts[len(command.parsers) :]:
            argument_texts[len(command.parsers) - 1 :] = [",".join(argument_texts[len(command.parsers) - 1 :])]
        if len(argument_texts) > len(command.parsers):
            raise ScpiError(-108, "Parameter not allowed")
        if len(argument_texts) < len(command.parsers) - command.optional_count:
            raise ScpiError(-109, "Missing parameter")
        argument_values = [
            parse_argument(payload if parse_argument is parse_block and text == "#" else text)
            for parse_argument, text in zip(command.parsers, argument_texts, strict=False)
        ]
        reply = command.handler(*(int(suffix or 1) for suffix in header_match.groups()), *argument_values)
        if not is_query:
            self.update_plant()
        return reply

    def _format_reply(self, value: object) -> str:
        if isinstance(value, float):
            return self.format_number(value)
        return str(int(value) if isinstance(value, bool) else value)

    def _pop_error(self) -> str:
        if not self.errors:
            return self.no_error_reply
        error = self.errors.pop(0)
        return f'{error.code:+d},"{error.text}"'
