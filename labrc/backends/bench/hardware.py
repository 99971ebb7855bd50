"""The bench backend for a rig file, or for a connected Rig, which is borrowed and stays open."""

from pathlib import Path

from labrc.backends.base import OpenOptions
from labrc.backends.bench.reservoir import BenchReservoir
from labrc.backends.calibration_store import (
    check_calibrations_can_be_saved,
    load_initial_calibration,
    save_calibration,
)
from labrc.backends.record_store import RecordStore
from labrc.core.provenance import Provenance
from labrc.core.settings import Settings
from labrc_calibration.results.base import BaseCalibration
from labrc_calibration.tolerances import Tolerances
from labrc_drivers import Rig


class HardwareReservoir(BenchReservoir):
    def __init__(self, settings: Settings, options: OpenOptions) -> None:
        check_calibrations_can_be_saved()
        if isinstance(options.rig, Rig):
            self.name = "instruments"
            self._rig_file = None
            super().__init__(settings, options, options.rig)
        else:
            self.name = str(options.rig)
            self._rig_file = str(Path(options.rig).resolve())
            super().__init__(settings, options, self.connect(options.rig, settings))

    @classmethod
    def connect(cls, rig: str | Path, settings: Settings) -> Rig:
        return Rig(rig)

    @classmethod
    def load_saved_calibration(cls, rig: Rig) -> BaseCalibration | None:
        """Return None also if the saved calibration was accepted under looser tolerances than the rig file's."""
        saved_calibration = load_initial_calibration(rig.identities)
        is_looser = saved_calibration and Tolerances.from_rig_file(rig.file).list_looser_keys(
            saved_calibration.tolerance_overrides
        )
        return None if is_looser else saved_calibration

    def get_rig_provenance(self) -> Provenance:
        return {**super().get_rig_provenance(), "rig_file": self._rig_file, "rig_text": self.rig.file.to_toml()}

    def _calibrate(self) -> BaseCalibration:
        calibration = super()._calibrate()
        save_calibration(calibration)
        return calibration

    def _save_changed_calibration(self, store: RecordStore) -> None:
        super()._save_changed_calibration(store)
        save_calibration(self.calibration)
