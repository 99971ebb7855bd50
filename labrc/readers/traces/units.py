"""Units in the headers and settings of a trace file, as factors to seconds, hertz and volts."""

import re

TIME_WORD_PATTERN = "time|zeit|temps|tiempo"

_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e-3, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "n": 1e-9, "p": 1e-12}
_PREFIX_WORDS = {"kilo": "k", "milli": "m", "micro": "u", "mikro": "u", "nano": "n", "pico": "p", "piko": "p"}
_PREFIX_PATTERN = f"[{''.join(_PREFIXES)}]"
_PREFIX_WORD_PATTERN = "|".join(_PREFIX_WORDS)
_SECOND_PATTERN = r"s|se[ck]s?|seconde?s?|sekunden?|segundos?|secondi"
_VOLT_PATTERN = r"v(?:[ _]?(?:pp|rms|dc|ac))?|volts?"
_PREFIXED_SECOND_PATTERN = re.compile(rf"({_PREFIX_PATTERN}?)(?:{_SECOND_PATTERN})")
_OTHER_TIME_UNITS = {
    "fs": 1e-15,
    "нс": 1e-9,
    "мкс": 1e-6,
    "мс": 1e-3,
    "\N{CYRILLIC SMALL LETTER ES}": 1.0,
    "秒": 1.0,
    **dict.fromkeys(("min", "mins", "minute", "minutes", "minuten"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
}
_RATE_UNIT = re.compile(r"([GMKkmuµμnp]?)(?i:hz|sa?/s|sps|samples?/s(?:ec)?)?")
_RATE_PREFIXES = _PREFIXES | {"G": 1e9, "M": 1e6, "K": 1e3}
_BRACKETS = re.compile(r"[(\[{<]\s*(?:in\s+)?([^)\]}>]*?)\s*[)\]}>]")
_ASCII_BRACKETS = str.maketrans("\uff08\uff09\uff3b\uff3d\u3010\u3011", "()[][]")  # from full-width forms
_CHANNEL_UNITS = (
    re.compile(
        rf"\s*[(\[]\s*(?:in\s+)?({_PREFIX_WORD_PATTERN}|{_PREFIX_PATTERN}?) ?(?:{_VOLT_PATTERN}|{_SECOND_PATTERN})\s*[)\]]",
        re.IGNORECASE,
    ),
    re.compile(rf"\.+({_PREFIX_PATTERN})V\.?$"),  # R replaces spaces and brackets in names with dots
    # Without brackets, M is the only upper-case prefix: UV and PV are common names of channels.
    re.compile(
        rf"(?:^|\s+in\s+|\s*[/_,:\s]\s*)((?i:{_PREFIX_WORD_PATTERN})|{_PREFIX_PATTERN}?|M(?=[Vv]))(?i:{_VOLT_PATTERN}|{_SECOND_PATTERN})$"
    ),
    re.compile(rf"[_,\s]({_PREFIX_PATTERN})V(?=[_\s])"),
    re.compile(
        rf"(?<=[a-z\d])((?i:{_PREFIX_WORD_PATTERN})(?=[Vv]olt)|[muµμ](?=V)|M|[UK](?=v))(?i:{_VOLT_PATTERN})$"
    ),  # camel case
)
# Words in the name of a time column that are not its unit.
_TIME_QUALIFIER = re.compile(
    rf"{TIME_WORD_PATTERN}|t|x|r|in|of|since|from|stamps?|stempel|base|axis|values?|data|elapsed|rel(ative)?|abs(olute)?|start"
    r"|trigger|offset|plot|ch(annel)?|trace"
)


class UnknownUnitError(ValueError):
    """A header has a unit that is not a known unit of time. The argument is that unit."""


def get_time_scale(unit: str) -> float | None:
    """Return the seconds in one `unit`, in any letter case, or None if it is not a known unit of time."""
    unit = _shorten_prefixes(unit).strip(" .").lower()
    unit_match = _PREFIXED_SECOND_PATTERN.fullmatch(unit)
    return _PREFIXES[unit_match[1]] if unit_match else _OTHER_TIME_UNITS.get(unit)


def get_setting_scale(unit: str) -> float | None:
    """Return the factor from `unit` to seconds or hertz, or None if it is neither a unit of time nor of rate."""
    unit_match = _RATE_UNIT.fullmatch(unit)
    return _RATE_PREFIXES[unit_match[1]] if unit_match else get_time_scale(unit)


def find_bracketed_units(header: str) -> list[str]:
    """Return the text of each non-empty pair of brackets in `header`."""
    return [unit for unit in _BRACKETS.findall(header.translate(_ASCII_BRACKETS)) if unit]


def split_words(header: str) -> list[str]:
    """Return the words of `header` in lower case, split at punctuation, digits and camel case."""
    header = re.sub(f"({TIME_WORD_PATTERN})", r" \1 ", _shorten_prefixes(header), flags=re.IGNORECASE)
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", header).lower())


def parse_time_header(header: str) -> float | None:
    """Return the seconds in one unit of a time column, or None if `header` has no unit.

    Raises UnknownUnitError if `header` has text that may be a unit but is not a known unit of time.
    """
    bracketed_units = find_bracketed_units(header)
    header_tokens = split_words(header)
    is_time_name = any(re.fullmatch(f"t|{TIME_WORD_PATTERN}", token) for token in header_tokens)
    unit_words = [
        token for token in header_tokens if is_time_name or token not in ("d", "h")
    ]  # also distance and height
    for unit in bracketed_units or reversed(unit_words):
        if time_scale := get_time_scale(unit):
            return time_scale
    unknown_units = bracketed_units or [token for token in header_tokens[1:] if not _TIME_QUALIFIER.fullmatch(token)]
    if unknown_units:
        raise UnknownUnitError(unknown_units[-1])
    return None


def parse_channel_header(header: str) -> tuple[str, float | None]:
    """Return `header` without a trailing unit, and the factor to volts or seconds (None if it has no such unit)."""
    for pattern in _CHANNEL_UNITS:
        if unit_match := pattern.search(header.translate(_ASCII_BRACKETS)):
            si_prefix = unit_match[1].lower()
            name = header[: unit_match.start()] if unit_match.end() == len(header) else header
            return name, _PREFIXES[_PREFIX_WORDS.get(si_prefix, si_prefix)]
    return header, None


def _shorten_prefixes(text: str) -> str:
    return re.sub(
        rf"({_PREFIX_WORD_PATTERN})[\s_-]*", lambda match: f" {_PREFIX_WORDS[match[1].lower()]}", text, flags=re.I
    )
