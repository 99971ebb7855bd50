"""The public functions that open a reservoir, or only a rig's instruments."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Unpack, overload

from labrc.api.declared_keywords import accept_options
from labrc.backends.base import OpenOptions
from labrc.backends.factory import RigLike, get_bench_class, is_rig_file, open_backend, parse_settings
from labrc.backends.observer import Observer, create_default_observer
from labrc.config.option_registry import BACKEND_OPTIONS
from labrc.core.keywords import SettingKeywords
from labrc.core.reservoir import Reservoir
from labrc_drivers import InputError, Rig, RigFile

if TYPE_CHECKING:
    from labrc.backends.bench.virtual import VirtualReservoir
    from labrc.backends.software.delay_loop import IdealReservoir
    from labrc.backends.software.echo_state import NetworkReservoir
    from labrc.backends.software.liquid_state import LiquidReservoir
    from labrc_sim import Bench


@overload
def open_reservoir(
    rig: Literal["virtual"] = ..., *, observer: Observer | None = ..., **settings: Unpack[SettingKeywords]
) -> "VirtualReservoir": ...
@overload
def open_reservoir(
    rig: Literal["ideal", "continuous"], *, observer: Observer | None = ..., **settings: Unpack[SettingKeywords]
) -> "IdealReservoir": ...
@overload
def open_reservoir(
    rig: Literal["network"], *, observer: Observer | None = ..., **settings: Unpack[SettingKeywords]
) -> "NetworkReservoir": ...
@overload
def open_reservoir(
    rig: Literal["liquid"], *, observer: Observer | None = ..., **settings: Unpack[SettingKeywords]
) -> "LiquidReservoir": ...
@overload
def open_reservoir(
    rig: RigLike, *, observer: Observer | None = ..., **settings: Unpack[SettingKeywords]
) -> Reservoir: ...
@accept_options(BACKEND_OPTIONS)
def open_reservoir(
    rig: RigLike = "virtual", *, observer: Observer | None = None, **settings: Unpack[SettingKeywords]
) -> Reservoir:
    """Open a reservoir. A bench is calibrated and set to its operating point, so its laser is on until it is closed.

    Parameters
    ----------
    rig
        "virtual", "continuous", "ideal", "network", "liquid", the path of a rig file, or an open rig, which is then
        left open.
    observer
        Receives a bench's progress and records. By default, a terminal or a notebook shows a progress bar.
    **settings
        The settings under Other Parameters. A setting that does not apply to the backend raises `InputError`.

    Examples
    --------
    >>> import labrc, numpy as np
    >>> with labrc.open_reservoir("virtual", kappa=0.9, phi="0.4pi") as reservoir:
    ...     reservoir.run(np.linspace(-1, 1, 100)).shape
    (100, 246)
    """
    return open_backend(parse_settings(rig, settings), OpenOptions(rig, observer or create_default_observer()))


def open_rig(
    rig: str | Path = "virtual",
    bench: "Bench | str | Path | None" = None,
    *,
    objects: Mapping[str, object] | None = None,
) -> Rig:
    """Connect to a rig's instruments, changing no output. Closing the rig turns laser and generator off.

    Parameters
    ----------
    rig
        The path of a rig file, or "virtual".
    bench
        For "virtual": a `labrc_sim.Bench`, or the path of a bench file.
    objects
        The user's instrument objects and functions, keyed by the names in the rig file's addresses.

    Examples
    --------
    >>> import labrc
    >>> with labrc.open_rig("virtual") as rig:
    ...     rig.laser.ramp_to(5)
    ...     rig.laser.is_on()
    True
    """
    backend_class = get_bench_class(rig)
    settings = parse_settings(rig, {} if bench is None else {"bench": bench})
    if objects is None:
        return backend_class.connect(rig, settings)
    if not is_rig_file(rig):
        raise InputError(f"objects are for a rig file that names them, and {rig} has none")
    return Rig(RigFile.load(rig, objects=objects))
