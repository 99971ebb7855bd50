"""The three interfaces that experiments and studies use: `Backend`, `BenchBackend` and `TunableBackend`."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from labrc.backends.measurement import Measurement
from labrc.backends.observer import Observer
from labrc.backends.record_store import RecordStore
from labrc.core.drive import Drive
from labrc.core.errors import InputError
from labrc.core.options import ChangeCost, SearchSpace
from labrc.core.provenance import Provenance
from labrc.core.reservoir import Reservoir
from labrc.core.settings import Settings
from labrc_drivers import Rig

if TYPE_CHECKING:
    from labrc.backends.loop_model import LoopModel
    from labrc_calibration.results.base import BaseCalibration


@dataclass(frozen=True)
class OpenOptions:
    """The arguments for opening a backend, other than its settings."""

    rig: str | Path | Rig
    observer: Observer = field(default_factory=Observer)
    is_idle: bool = False  # If True, a bench does not move to an operating point until its first run.
    noise_stream: int = 0  # Simulated noise depends on this value and the seed. The mask depends only on the seed.
    calibration: "BaseCalibration | None" = None  # A bench uses this current calibration instead of measuring one.


class Backend(Reservoir):
    """The interface of every backend. A subclass implements `_apply_settings` and `_measure`."""

    def __init__(self, settings: Settings, options: OpenOptions) -> None:
        super().__init__(settings)
        self.observer = options.observer

    def measure(self, inputs: ArrayLike, store: RecordStore | None = None) -> Measurement:
        """Like `run`, but also return the noise level and telemetry. A bench saves to, and resumes from, `store`."""
        self._check_open()
        return self._measure(self._build_drive(inputs), store or RecordStore())

    def get_provenance(self) -> Provenance:
        """Return the metadata that a run file stores for this backend, in addition to its settings."""
        return {}

    def get_rig_provenance(self) -> Provenance:
        """Return the part of `get_provenance` that does not depend on the settings."""
        return {}

    @contextmanager
    def override_settings(self, settings: Settings, observer: Observer) -> Iterator[None]:
        """Use `settings` and `observer` inside the block, and restore the originals even if the block raises."""
        original_settings = self.settings
        original_observer = self.observer
        self._replace_settings(settings)
        self.observer = observer
        try:
            yield
        finally:
            self.observer = original_observer
            self._restore_settings(original_settings)

    @abstractmethod
    def _measure(self, drive: Drive, store: RecordStore) -> Measurement:
        """Return the response to `drive`. Only a bench has records for `store`."""

    def _compute_states(self, drive: Drive) -> np.ndarray:
        return self._measure(drive, RecordStore()).states

    def _replace_settings(self, settings: Settings) -> None:
        old_fixed_options = get_fixed_options(type(settings), self.settings.get_explicit_values())
        new_fixed_options = get_fixed_options(type(settings), settings.get_explicit_values())
        changed_names = [
            name
            for name in old_fixed_options | new_fixed_options
            if old_fixed_options.get(name, ...) != new_fixed_options.get(name, ...)
        ]
        if changed_names:
            raise InputError(f"{changed_names[0]} cannot change on an open {self.name} bench: open another")
        super()._replace_settings(settings)

    def _restore_settings(self, settings: Settings) -> None:
        """Restore `settings`, which were validated earlier."""
        previous_settings = self.settings
        self.settings = settings
        self._apply_settings(previous_settings)


class BenchBackend(Backend):
    """The additional interface of a backend with instruments, real or emulated."""

    @property
    @abstractmethod
    def calibration(self) -> Any:
        """The current calibration. It is None for a generic node that has not yet been given settings."""

    @property
    @abstractmethod
    def record_count(self) -> int:
        """The number of records acquired with the current recorder."""

    @abstractmethod
    def get_time_s(self) -> float:
        """Return the time on the rig's clock, which is simulated on a virtual bench."""

    @abstractmethod
    def check_inputs(self, inputs: np.ndarray) -> None:
        """Raise LimitError if the generator cannot play `inputs` at the current settings. Nothing is played."""

    @abstractmethod
    def plan_for_sweep(self, max_kappa: float) -> AbstractContextManager[None]:
        """Use the warm-up of `max_kappa` for every lower κ inside the block, so that all play the same waveforms."""


class TunableBackend(Backend):
    """The additional interface of a simulation that a search can run on: a software backend, or a bench's twin."""

    _is_noise_disabled = False

    def get_search_space(self) -> SearchSpace:
        """Return the declared search space, without the values that the other settings or the rig exclude."""
        unused_names = self.settings.get_inapplicable_settings()
        return {
            name: search_range
            for name, search_range in self.settings.get_search_space().items()
            if name not in unused_names
        }

    def get_search_starts(self) -> Sequence[Mapping[str, float | str]]:
        """Return the settings that a search evaluates first."""
        return []

    def build_loop_model(self) -> "LoopModel | None":
        """Return the model for mask training at the current settings, or None if this backend is not a delay loop."""
        return None

    def fit_to_states(self, inputs: np.ndarray, states: np.ndarray) -> None:
        """Fit a twin to the `states` that its bench gave for `inputs` at the current settings."""

    @contextmanager
    def disable_noise(self) -> Iterator[None]:
        """Add neither loop noise nor detection noise inside the block."""
        self._is_noise_disabled = True
        try:
            yield
        finally:
            self._is_noise_disabled = False

    @contextmanager
    def use_trial_noise(self) -> Iterator[None]:
        """Start every such block from the same random state, which no run outside these blocks uses."""
        yield


def get_fixed_options(settings_class: type[Settings], options: Mapping[str, object]) -> dict[str, object]:
    """Return the entries of `options` that cannot change while a backend is open."""
    declarations = settings_class.get_declarations()
    fixed_names = [name for name, declaration in declarations.items() if declaration.cost is ChangeCost.REOPENING]
    return {name: options[name] for name in fixed_names if name in options}
