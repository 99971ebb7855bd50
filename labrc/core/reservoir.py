"""The interface that all backends share."""

from abc import ABC, abstractmethod
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from labrc.core.drive import Drive, create_mask
from labrc.core.errors import InputError
from labrc.core.keywords import SettingKeywords
from labrc.core.limits import check_run_size
from labrc.core.result_repr import ResultRepr
from labrc.core.settings import Settings

_MAX_INPUT_MAGNITUDE = 1e9


class Reservoir(ResultRepr, ABC):
    """Maps inputs to states. Create one with `labrc.open_reservoir`, and use it in a `with` block.

    Attributes
    ----------
    name
        The backend's name, or the rig file's path.
    settings
        The current settings, as attributes. `configure` changes them.
    simulated
        False only if every instrument is real.

    Examples
    --------
    >>> import labrc
    >>> with labrc.open_reservoir("ideal", nodes=50) as reservoir:
    ...     states = reservoir.run([0.1, -0.4, 0.7])
    >>> states.shape, reservoir.settings.nodes
    ((3, 50), 50)
    """

    name: str
    simulated: bool = True

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._is_closed = False

    def run(self, x: ArrayLike) -> np.ndarray:
        """Return the states after each input. Each call starts from rest, which is the steady state without input.

        Parameters
        ----------
        x
            Inputs shaped (N,) or (N, d), usually scaled to about [-1, 1].

        Returns
        -------
        States shaped (N, nodes). A delay loop's states are in radians, from 0 to κ.

        Examples
        --------
        >>> import labrc, numpy as np
        >>> labrc.open_reservoir("ideal").run(np.zeros((10, 3))).shape
        (10, 246)
        """
        self._check_open()
        return self._compute_states(self._build_drive(x))

    def drive(self, x: ArrayLike) -> np.ndarray:
        """Return the drive that `run` would play: γ × mask · [x(n), 1].

        Parameters
        ----------
        x
            Inputs shaped (N,) or (N, d).

        Returns
        -------
        Radians shaped (N, nodes).

        Examples
        --------
        >>> import labrc
        >>> labrc.open_reservoir("ideal", mask=[[1, 0], [-1, 0]], gamma=0.5).drive([1.0]).tolist()
        [[0.5, -0.5]]
        """
        drive = self._build_drive(x)
        return drive.compute_rows(0, drive.shape[0])

    def mask(self, inputs: int = 1) -> np.ndarray:
        """Return the mask, before scaling by γ and `bias_scale`. It depends only on the settings.

        Parameters
        ----------
        inputs
            The number of input columns, d.

        Returns
        -------
        Weights shaped (nodes, d + 1). The last column multiplies a constant 1.

        Examples
        --------
        >>> import labrc
        >>> labrc.open_reservoir("ideal", nodes=50).mask(inputs=3).shape
        (50, 4)
        """
        return create_mask(self.settings, inputs)

    def configure(self, **changes: Unpack[SettingKeywords]) -> None:
        """Change settings without reopening or recalibrating. If any change is rejected, none is applied.

        Parameters
        ----------
        **changes
            Settings, as `labrc.open_reservoir` takes them. A bench applies them at its next `run`.

        Examples
        --------
        >>> import labrc
        >>> reservoir = labrc.open_reservoir("ideal")
        >>> reservoir.configure(mode="elm", gamma=1.0)
        >>> reservoir.settings.mode
        'elm'
        """
        self._replace_settings(self.settings.with_changes(changes, f"the {self.name} backend"))

    def close(self) -> None:
        """Turn a bench's laser and generator off. A closed reservoir refuses to run.

        Examples
        --------
        >>> import labrc
        >>> reservoir = labrc.open_reservoir("ideal")
        >>> reservoir.close()
        """
        self._is_closed = True

    def _format_title(self) -> str:
        return self.name + ", closed" * self._is_closed

    def _get_display_fields(self) -> dict[str, object]:
        return {"settings": {name: value for name, value in self.settings.to_stored().items() if value is not None}}

    def __sklearn_clone__(self) -> Self:
        """Return this object. scikit-learn clones its parameters, but a rig cannot be copied."""
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @abstractmethod
    def _apply_settings(self, previous: Any) -> None:
        """Apply `self.settings`, or raise InputError. `previous` is the settings that they replace, or None."""

    @abstractmethod
    def _compute_states(self, drive: Drive) -> np.ndarray: ...

    def _replace_settings(self, settings: Settings) -> None:
        self._check_open()
        previous_settings = self.settings
        self.settings = settings
        try:
            self._apply_settings(previous_settings)
        except BaseException:
            self.settings = previous_settings
            raise

    def _check_open(self) -> None:
        if self._is_closed:
            raise InputError("this reservoir has been closed: open another")

    def _build_drive(self, x: ArrayLike) -> Drive:
        try:
            inputs = np.asarray(x)
            if inputs.dtype.kind == "c" or np.ma.is_masked(x):
                raise TypeError("some are complex or masked")
            if inputs.ndim in (1, 2) and inputs.size:
                check_run_size(len(inputs), inputs.size // len(inputs), self.settings.nodes)
            inputs = np.asarray(inputs, dtype=float, order="C")
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(f"inputs must be real numbers: {error}") from None
        if inputs.ndim not in (1, 2) or not inputs.size:
            raise InputError(
                f"inputs must be shaped (N,) or (N, d) and not be empty, but their shape is {inputs.shape}"
            )
        inputs = inputs.reshape(len(inputs), -1)
        if not max(inputs.max(), -inputs.min()) <= _MAX_INPUT_MAGNITUDE:
            row = int(np.argmin((np.abs(inputs) <= _MAX_INPUT_MAGNITUDE).all(axis=1)))
            raise InputError(
                f"inputs must be finite and within ±{_MAX_INPUT_MAGNITUDE:g}, but row {row} is {inputs[row]}"
            )
        return Drive.from_inputs(inputs, self.settings)
