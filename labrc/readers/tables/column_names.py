"""Tokenisation of column names, by which time, ID and label columns are detected."""

import re


def split_column_name(name: str) -> list[str]:
    """Return the words of a column's `name` in lower case, split at punctuation, digits and camel case."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
