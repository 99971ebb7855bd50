"""Every error and warning that a script might catch. Instrument errors are re-exported from the lower packages."""

from labrc_calibration.estimates import CalibrationError
from labrc_drivers.errors import (
    InputError,
    InstrumentError,
    LabrcError,
    LimitError,
    LinkError,
    RecordError,
    StoppedError,
    TransientError,
    UnsafeStateError,
    WatchdogWarning,
)

__all__ = [
    "ActivityWarning",
    "CalibrationError",
    "ChangedReservoirError",
    "InconsistentError",
    "InputError",
    "InstrumentError",
    "LabrcError",
    "LimitError",
    "LinkError",
    "MismatchError",
    "MissingExtraError",
    "RecordError",
    "StoppedError",
    "StorageError",
    "TransientError",
    "UnsafeStateError",
    "WatchdogWarning",
]


class InconsistentError(LabrcError):
    """The reservoir gave different states for the same inputs: it oscillates, is chaotic, or has two stable states.

    Examples
    --------
    >>> import labrc
    >>> with labrc.open_reservoir("virtual", kappa=1.3, phi=1.7, gamma=0) as reservoir:
    ...     reservoir.run([0.0] * 20)
    Traceback (most recent call last):
    labrc.core.errors.InconsistentError: two records of the same inputs disagree ...
    """


class ChangedReservoirError(InputError):
    """The reservoir differs from the one on which a model was trained or a run was started.

    Examples
    --------
    >>> import labrc
    >>> model = labrc.Model.from_run(labrc.run_task("mackey-glass", "ideal"))
    >>> model.predict([0.9] * 200, "continuous")
    Traceback (most recent call last):
    labrc.core.errors.ChangedReservoirError: this is not the reservoir that the model was trained on: ...
    """


class MismatchError(LabrcError):
    """A recording does not match the given drive.

    Examples
    --------
    >>> import labrc, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> labrc.demultiplex(rng.normal(size=20_000), 5e6, rng.normal(size=(60, 50)), theta=1e-6)
    Traceback (most recent call last):
    labrc.core.errors.MismatchError: the recording does not match the drive: ...
    """


class StorageError(LabrcError):
    """A file could not be written.

    Examples
    --------
    >>> import labrc, pathlib
    >>> pathlib.Path("not-a-directory").touch()
    >>> labrc.run_task("memory", "ideal", out="not-a-directory/run.h5")
    Traceback (most recent call last):
    labrc.core.errors.StorageError: cannot write ...
    """


class MissingExtraError(LabrcError, ImportError):
    """A feature needs a package that is not installed. The message has the command that installs it.

    Examples
    --------
    >>> import labrc
    >>> try:
    ...     transformer = labrc.ReservoirTransformer()
    ... except labrc.MissingExtraError as error:
    ...     print(error)
    """


class ActivityWarning(UserWarning):
    """A liquid is silent or saturated, so its states carry little information.

    Examples
    --------
    >>> import labrc, warnings
    >>> with warnings.catch_warnings(action="error", category=labrc.ActivityWarning):
    ...     labrc.open_reservoir("liquid", gamma=0, background=0).run([0.0] * 30)
    Traceback (most recent call last):
    labrc.core.errors.ActivityWarning: the liquid is silent: ...
    """
