"""The notes and tags that a user attaches to a run or a study."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from labrc.core.errors import InputError

_MAX_NOTES_LENGTH = 10_000  # characters
_MAX_TAG_LENGTH = 100
_MAX_TAG_COUNT = 100


@dataclass(frozen=True)
class Labels:
    """A user's notes and tags."""

    notes: str = ""
    tags: tuple[str, ...] = ()

    @classmethod
    def parse(cls, notes: str, tags: str | Iterable[str]) -> Self:
        if not isinstance(notes, str) or len(notes) > _MAX_NOTES_LENGTH:
            raise InputError(f"notes must be text of up to {_MAX_NOTES_LENGTH} characters")
        return cls(notes, parse_tags(tags))

    @classmethod
    def from_origins(cls, origins: Sequence[Mapping[str, Any]]) -> Self:
        """Merge the notes and tags of `origins`, without duplicates."""
        notes = dict.fromkeys(line for origin in origins for line in origin.get("notes", "").splitlines())
        tags = dict.fromkeys(tag for origin in origins for tag in origin.get("tags", ()))
        return cls("\n".join(notes), tuple(tags))


def parse_tags(tags: str | Iterable[str]) -> tuple[str, ...]:
    """Return the distinct tags in `tags`. Each string may hold several, separated by commas."""
    tag_strings = list(tags) if isinstance(tags, Iterable) and not isinstance(tags, str) else [tags]
    if not all(isinstance(text, str) for text in tag_strings):
        raise InputError(f"tags must be text, or a list of texts, not {tags!r:.60}")
    unique_tags = dict.fromkeys(tag.strip() for text in tag_strings for tag in str(text).split(",") if tag.strip())
    if len(unique_tags) > _MAX_TAG_COUNT or any(len(tag) > _MAX_TAG_LENGTH for tag in unique_tags):
        raise InputError(f"the limit is {_MAX_TAG_COUNT} tags, of up to {_MAX_TAG_LENGTH} characters each")
    return tuple(unique_tags)
