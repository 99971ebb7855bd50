"""Resolution of a backend name, rig file or open rig to its settings class and to an open backend."""

import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import numpy as np

from labrc.backends.base import Backend, OpenOptions, TunableBackend
from labrc.backends.observer import Observer
from labrc.backends.settings import BACKENDS, RIG_FILE, BackendEntry, BenchSettings
from labrc.core.errors import InputError
from labrc.core.options import suggest_name
from labrc.core.reservoir import Reservoir
from labrc.core.settings import Settings
from labrc_drivers import Rig, RigFile

if TYPE_CHECKING:
    from labrc.backends.bench.reservoir import BenchReservoir
    from labrc_calibration.results.base import BaseCalibration

RigLike = str | Path | Rig  # A backend's name, a rig file or a connected rig.
RigOrReservoir = RigLike | Reservoir


def _get_backend_entry(rig: RigLike) -> BackendEntry:
    if isinstance(rig, str) and rig.lower() in BACKENDS:
        return BACKENDS[rig.lower()]
    if isinstance(rig, Rig) or (isinstance(rig, str | Path) and Path(rig).is_file()):
        return RIG_FILE
    suggestion_text = "".join(f". Did you mean {name}?" for name in suggest_name(str(rig), BACKENDS))
    raise InputError(f"there is no rig file {rig}, and it is not one of {', '.join(BACKENDS)}{suggestion_text}")


def get_settings_class(rig: RigOrReservoir) -> type[Settings]:
    return type(rig.settings) if isinstance(rig, Reservoir) else _get_backend_entry(rig).settings


def get_rig_name(rig: RigOrReservoir) -> str:
    if isinstance(rig, Reservoir):
        return rig.name
    if isinstance(rig, Rig):
        return "instruments"
    return rig.lower() if isinstance(rig, str) and rig.lower() in BACKENDS else str(rig)


def get_explicit_settings(rig: RigOrReservoir) -> dict[str, object]:
    """Return the settings that an open reservoir was given explicitly. They override any default."""
    return rig.settings.get_explicit_values() if isinstance(rig, Reservoir) else {}


def parse_settings(rig: RigOrReservoir, options: Mapping[str, object]) -> Settings:
    return get_settings_class(rig).parse(add_implied_options(rig, options), f"the {get_rig_name(rig)} backend")


def add_implied_options(
    rig: RigOrReservoir, explicit_options: Mapping[str, object], reserved_names: Collection[str] = ()
) -> dict[str, object]:
    """Return `explicit_options` plus an open reservoir's settings and the node type. Named knobs move into `knobs`."""
    settings_class = get_settings_class(rig)
    options = {**get_explicit_settings(rig), **explicit_options}
    options |= settings_class.infer_settings(options)
    rig_file = _get_rig_file(rig)
    if rig_file is None:
        return options
    if rig_file.loop.node != "modulator":
        options["node"] = rig_file.loop.node
    for name in rig_file.knobs:
        if name in settings_class.model_fields or name in reserved_names:
            raise InputError(f"the rig file's knob {name} has the name of one of labrc's options: give it another")
    if knob_options := {name: options.pop(name) for name in rig_file.knobs if name in options}:
        other_knobs = BenchSettings.parse({"knobs": options.get("knobs", {})}, "a rig").knobs
        options["knobs"] = other_knobs | knob_options
    return options


def get_knob_names(rig: RigOrReservoir) -> list[str]:
    rig_file = _get_rig_file(rig)
    return list(rig_file.knobs) if rig_file else []


def _get_rig_file(rig: RigOrReservoir) -> RigFile | None:
    connected_rig = getattr(rig, "rig", rig)  # An open bench has the attribute `rig`.
    if isinstance(connected_rig, Rig):
        return connected_rig.file
    return load_rig_file(rig) if isinstance(rig, str | Path) and is_rig_file(rig) else None


def load_rig_file(path: str | Path) -> RigFile:
    """Read a rig file, and also validate its [tolerances] table, whose keys labrc_drivers does not define."""
    from labrc_calibration.tolerances import Tolerances

    rig_file = RigFile.load(path)
    Tolerances.from_rig_file(rig_file)
    return rig_file


def is_rig_file(rig: RigOrReservoir) -> bool:
    return isinstance(rig, str | Path) and _get_backend_entry(rig) is RIG_FILE


def get_bench_class(rig: RigLike) -> type["BenchReservoir"]:
    """Return the backend class of `rig`, or raise InputError if it has no instruments."""
    backend_entry = _get_backend_entry(rig)
    if not backend_entry.settings.has_instruments:
        raise InputError(f"the {rig} backend has no instruments: give a rig file, or virtual")
    return resolve_name(backend_entry.implementation)


def open_backend(settings: Settings, options: OpenOptions) -> Backend:
    return resolve_name(_get_backend_entry(options.rig).implementation)(settings, options)


def create_surrogate(reservoir: Backend) -> TunableBackend:
    """Return the backend that a search runs on: a fast twin of a bench, or else `reservoir` itself."""
    if isinstance(reservoir, TunableBackend):
        return reservoir
    from labrc.backends.bench.reservoir import BenchReservoir
    from labrc.backends.twin.surrogate import Surrogate

    assert isinstance(reservoir, BenchReservoir)
    return Surrogate(reservoir.settings, reservoir.modulator)


def derive_noise_stream(inputs: np.ndarray) -> int:
    """Return a noise stream for `inputs`, so that a reopened reservoir does not repeat the noise of its training run."""
    return 1 + zlib.crc32(np.ascontiguousarray(inputs).data)


@contextmanager
def use_backend(
    rig: RigOrReservoir,
    settings: Settings,
    observer: Observer | None = None,
    *,
    is_idle: bool = False,
    noise_stream: int = 0,
    calibration: "BaseCalibration | None" = None,
) -> Iterator[Backend]:
    """Yield a backend with `settings`. A new one is closed afterwards, and an open one has its settings restored."""
    observer = observer or Observer()
    if isinstance(rig, Reservoir):
        assert isinstance(rig, Backend)
        with rig.override_settings(settings, observer):
            yield rig
    else:
        with open_backend(settings, OpenOptions(rig, observer, is_idle, noise_stream, calibration)) as reservoir:
            yield reservoir
