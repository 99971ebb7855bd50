"""The scope of declared options that a command accepts, and the parsed values that it receives."""

from typing import Any, Literal

OptionScope = Literal["experiment", "drive", "reservoir", "panel", "calibration", "analysis", "new data"]


class ParsedOptions(dict[str, Any]):
    """The options that the user gave, by keyword. `names_from_file` names those that came only from --settings."""

    names_from_file: frozenset[str] = frozenset()
