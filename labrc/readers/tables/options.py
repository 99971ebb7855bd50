"""Options that override the automatic detection of a table's format."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator

from labrc.core.options import CASE_INSENSITIVE, OptionGroup, OptionMetadata, Options

_CHARACTERS_BY_NAME = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "point": ".", "dot": "."}


def _parse_character(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    character = _CHARACTERS_BY_NAME.get(value.lower(), value)
    if len(character) != 1 or not character.isascii() or character.isalnum() or character in '"\r\n':
        raise ValueError("it should be one character such as ; or else tab or space")
    return character


def _convert_to_strings(value: Any) -> list[str]:
    return [str(item) for item in ([value] if isinstance(value, str | int | float) else value)]


def _check_encoding(name: str | None) -> str | None:
    try:
        "a".encode(name or "utf-8")
    except LookupError:
        raise ValueError(f"{name!r} is not a text encoding, such as utf-8, cp1251 or shift_jis") from None
    return name


AS_STRING_LIST = BeforeValidator(_convert_to_strings)
AS_COLUMN_NAME = BeforeValidator(lambda name: None if name is None else str(name))


class TextFormat(Options):
    separator: Annotated[
        str | None,
        BeforeValidator(_parse_character),
        OptionMetadata("A text file's cell separator: a character, tab or space. Default: detected.", OptionGroup.DATA),
    ] = None
    decimal: Annotated[
        Literal[".", ","] | None,
        BeforeValidator(_parse_character),
        OptionMetadata("A text file's decimal mark. Default: detected.", OptionGroup.DATA),
    ] = None
    encoding: Annotated[
        str | None,
        AfterValidator(_check_encoding),
        OptionMetadata(
            "A text file's encoding, such as cp1251. Default: UTF-8, UTF-16 or Windows-1252.", OptionGroup.DATA
        ),
    ] = None


class TableOptions(TextFormat):
    time_column: Annotated[
        str | None,
        AS_COLUMN_NAME,
        OptionMetadata(
            "The time column, or none to treat the rows as evenly spaced and in order. Default: detected.",
            OptionGroup.DATA,
            accepts="str | int | None",
        ),
    ] = None
    missing: Annotated[
        Literal["refuse", "drop", "fill"],
        CASE_INSENSITIVE,
        OptionMetadata("How to handle missing cells and gaps in time.", OptionGroup.DATA),
    ] = "refuse"
    missing_values: Annotated[
        tuple[str, ...],
        AS_STRING_LIST,
        OptionMetadata(
            "Codes that stand for a missing value, such as -999.",
            OptionGroup.DATA,
            flag="--missing-value",
            accepts="str | float | Sequence[str | float]",
        ),
    ] = ()
