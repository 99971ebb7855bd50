"""A reservoir as a scikit-learn transformer."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from labrc.backends.factory import RigOrReservoir, derive_noise_stream, is_rig_file, parse_settings, use_backend
from labrc.backends.stored_rig import resolve_stored_rig
from labrc.core.extras import import_extra
from labrc_drivers import RigFile
from labrc_drivers.opened_rigs import record_opened_rig
from labrc_drivers.safety.turn_off import refuse_if_stopped

try:
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils.validation import check_is_fitted, validate_data

    class _Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
        pass

except ImportError:  # without scikit-learn the class must still exist, for `help(labrc)` and editors

    class _Transformer:  # type: ignore[no-redef]
        def __new__(cls, *arguments: Any, **keywords: Any) -> Any:
            import_extra("sklearn.utils.validation", "sklearn")


class ReservoirTransformer(_Transformer):
    """A reservoir as a scikit-learn transformer. It needs the `sklearn` extra.

    Rows of X are consecutive inputs, and each `transform` starts from the initial state. `fit` only stores the settings, so
    configuring an open reservoir afterwards does not change a fitted transformer. Simulated noise is resampled in each
    `transform`, and the same calls after the same `fit` repeat it.

    Parameters
    ----------
    rig
        As for `labrc.open_reservoir`, which is then called for each `transform`. To calibrate only once, pass an open
        reservoir. A fitted transformer that was unpickled opens its rig file only if you have opened that file, or fitted
        a transformer with it; otherwise call `set_params(rig=...)`.
    nodes, mode, kappa, phi, gamma, mask, bias_scale, repeats, snr_db, seed
        Settings that a grid search can vary by name. None keeps the backend's default.
    options
        Any other settings.

    Examples
    --------
    >>> import labrc, numpy as np
    >>> labrc.ReservoirTransformer("ideal", nodes=50).fit_transform(np.zeros((20, 3))).shape
    (20, 50)
    """

    _fitted_rig_path: Path | None = None  # absolute, if `fit` was given a rig file
    _is_rig_stored = False  # whether `rig` came from a pickle, and not from the caller

    def __init__(
        self,
        rig: RigOrReservoir = "ideal",
        nodes: int | None = None,
        mode: str | None = None,
        kappa: float | None = None,
        phi: float | str | None = None,
        gamma: float | None = None,
        mask: str | ArrayLike | None = None,
        bias_scale: float | None = None,
        repeats: int | None = None,
        snr_db: float | None = None,
        seed: int | None = None,
        options: Mapping[str, object] | None = None,
    ) -> None:
        self.rig = rig
        self.nodes = nodes
        self.mode = mode
        self.kappa = kappa
        self.phi = phi
        self.gamma = gamma
        self.mask = mask
        self.bias_scale = bias_scale
        self.repeats = repeats
        self.snr_db = snr_db
        self.seed = seed
        self.options = options

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # scikit-learn pickles unfitted transformers for its worker processes, and their `rig` is the caller's.
        self._is_rig_stored = "settings_" in state

    def set_params(self, **params: Any) -> Self:
        """Set constructor parameters, as for any scikit-learn estimator."""
        super().set_params(**params)
        if "rig" in params:
            self._is_rig_stored = False
            if hasattr(self, "settings_"):
                self._record_rig(self.rig)
        return self

    def _resolve_rig(self) -> RigOrReservoir:
        if not (self._is_rig_stored and isinstance(self.rig, str | Path)):
            return self.rig
        stored_rig = str(self._fitted_rig_path or self.rig)
        return resolve_stored_rig(stored_rig, "the unpickled transformer", "set_params(rig=...)")

    def _record_rig(self, rig: RigOrReservoir) -> None:
        """Record a rig file as opened, so that copies of this transformer in other processes may open it."""
        self._fitted_rig_path = None
        if is_rig_file(rig):
            rig_file = RigFile.load(str(rig))
            record_opened_rig(rig_file)
            self._fitted_rig_path = rig_file.path

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Validate and store the settings. X is shaped (N, d), and y is ignored."""
        validate_data(self, X)
        parameters = self.get_params(deep=False)
        explicit_settings = {
            name: value for name, value in parameters.items() if value is not None and name not in ("rig", "options")
        }
        rig = self._resolve_rig()
        self.settings_ = parse_settings(rig, {**explicit_settings, **(self.options or {})})
        self._record_rig(rig)
        self._n_features_out = self.settings_.nodes
        # Each `transform` spawns a new child seed. The attribute's name is stored in users' pickles.
        self._uses = np.random.SeedSequence(self.settings_.seed)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the states, shaped (N, nodes), for `X` shaped (N, d)."""
        check_is_fitted(self)
        inputs = validate_data(self, X, reset=False)
        rig = self._resolve_rig()
        if is_rig_file(rig):  # scikit-learn continues with the next fold after any error
            refuse_if_stopped(str(rig))
        # The noise also depends on the inputs, because copies in other processes spawn the same child seeds.
        noise_stream = int(self._uses.spawn(1)[0].generate_state(1)[0]) + derive_noise_stream(inputs)
        with use_backend(rig, self.settings_, noise_stream=noise_stream) as reservoir:
            return reservoir.run(inputs)
