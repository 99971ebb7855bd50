"""The `output` of a `python` driver: the parameter, property or function that switches an instrument off and on."""

from pydantic import Field, field_validator

from labrc_drivers.errors import InstrumentError
from labrc_drivers.knobs import PythonConfig

_BOOLEAN_WORDS = dict.fromkeys(("false", "0", "0.0", "off"), False) | dict.fromkeys(("true", "1", "1.0", "on"), True)


def _normalize_state(value: object) -> bool | str:
    """Return a bool for a common spelling of off or on, and otherwise `value` as lower-case text."""
    normalized_text = str(value).strip().lower()
    return _BOOLEAN_WORDS.get(normalized_text, normalized_text)


class OutputConfig(PythonConfig):
    output: str | None = None
    output_states: list[bool | int | str] = Field([False, True], min_length=2, max_length=2)  # for off, then for on

    @field_validator("output_states")
    @classmethod
    def _check_output_states(cls, states: list[bool | int | str]) -> list[bool | int | str]:
        if _normalize_state(states[0]) == _normalize_state(states[1]):
            raise ValueError("the values for off and on must differ")
        if str(states[0]).lower() == "on" or str(states[1]).lower() == "off":
            raise ValueError("the value for off comes first")
        return states


class OutputSwitch:
    """Reads and writes the Python object at `address`, with the values in `config.output_states`."""

    def __init__(self, config: OutputConfig, address: str) -> None:
        self._endpoint = config.resolve_address(address).require_settable()
        self._states = config.output_states

    @property
    def is_readable(self) -> bool:
        return self._endpoint.is_readable

    def read_state(self) -> bool | None:
        """Return whether the output is on, or None if it is unreadable or its value is not in `output_states`."""
        if not self.is_readable:
            return None
        is_on_by_value = {
            _normalize_state(state_value): bool(state_index) for state_index, state_value in enumerate(self._states)
        }
        return is_on_by_value.get(_normalize_state(self._endpoint.read()))

    def is_on(self) -> bool:
        """Return False only if the output reads as off."""
        return self.read_state() is not False

    def write_state(self, is_on: bool) -> None:
        """Write the value for `is_on`, and verify it if the output is readable."""
        state_value = self._states[is_on]
        hint = f"output_states = {self._states} must be its values for off and on"
        try:
            self._endpoint.write(state_value)
        except InstrumentError as error:
            raise InstrumentError(f"{error} (writing {state_value!r}; {hint})") from error
        if self.is_readable and self.is_on() != is_on:
            raise InstrumentError(
                f"{self._endpoint.address} reads {'off' if is_on else 'on'} after it was set to {state_value!r} ({hint})"
            )

    def get_notes(self) -> list[str]:
        if self.is_readable and self.read_state() is None:
            return [
                f"{self._endpoint.address} reads {self._endpoint.read()!r}, which is not in output_states: assumed on"
            ]
        return []
