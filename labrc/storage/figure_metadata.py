"""The provenance of a figure's data, encoded as text for the metadata of a PNG, PDF or SVG file."""

import base64
import json
import re
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NotRequired, TypedDict, cast

from labrc.core.errors import InputError
from labrc.core.files import translate_read_errors
from labrc.core.provenance import Provenance

# the metadata field of each format
METADATA_KEYS = {".png": "Comment", ".pdf": "Keywords", ".svg": "Description"}
FIGURE_SUFFIXES: tuple[str, ...] = tuple(METADATA_KEYS)

_VERSION = 1
_METADATA_PATTERN = re.compile(rb"labrc-origins-(\d+):([\w=-]+);")
# These keys are omitted, because figures are published and the first two contain a lab's addresses.
_PRIVATE_KEYS = ("rig_file", "rig_text", "notes", "bench", "options")
_MAX_SIZE_BYTES = 1 << 26


class FigureMetadata(TypedDict):
    title: str
    simulated: bool
    origins: list[Provenance]
    contents: NotRequired[dict[str, object]]  # the data of a result whose only file is its figure


def encode_figure_metadata(
    title: str, origins: Sequence[Provenance], simulated: bool, contents: Mapping[str, object]
) -> str:
    public_origins = [
        {name: value for name, value in origin.items() if name not in _PRIVATE_KEYS} for origin in origins
    ]
    for origin in public_origins:
        origin["rig"] = Path(str(origin["rig"])).name
    text = json.dumps({"title": title, "simulated": simulated, "origins": public_origins, "contents": contents})
    return f"labrc-origins-{_VERSION}:{base64.urlsafe_b64encode(zlib.compress(text.encode())).decode()};"


def read_figure_metadata(path: Path) -> FigureMetadata:
    with translate_read_errors(path):
        metadata_match = _METADATA_PATTERN.search(path.read_bytes())
        if not metadata_match:
            raise InputError("it has no provenance metadata: labrc did not draw it, or it was saved again since")
        if int(metadata_match[1]) > _VERSION:
            raise InputError("a later labrc drew it: upgrade labrc")
        return cast(
            FigureMetadata,
            json.loads(zlib.decompressobj().decompress(base64.urlsafe_b64decode(metadata_match[2]), _MAX_SIZE_BYTES)),
        )
