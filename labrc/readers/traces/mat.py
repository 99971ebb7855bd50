"""Reading of MATLAB files.

Vectors are channels; the time base is a time vector or a scalar with a conventional name.
"""

import re
from pathlib import Path

import numpy as np

from labrc_drivers import InputError

_INTERVAL_PATTERN = re.compile(r"(t|x|sample_?)?(interval|inc(rement)?)|dt|ts|delta_?t", re.IGNORECASE)
_RATE_PATTERN = re.compile(r"sampl(e|ing)_?(rate|freq(uency)?)|rate|fs|sr", re.IGNORECASE)
_START_PATTERN = re.compile(r"t_?start|t0|xorg|xorigin", re.IGNORECASE)
_TIME_VECTOR_PATTERN = re.compile(r"(?:t|tout|times?)(?:_([mun]?)s)?", re.IGNORECASE)
_CODE_STEP_PATTERN = re.compile(r"y_?inc(rement)?", re.IGNORECASE)
_CODE_ORIGIN_PATTERN = re.compile(r"y_?or(g|igin)", re.IGNORECASE)
_CODE_REFERENCE_PATTERN = re.compile(r"y_?ref(erence)?", re.IGNORECASE)
_PREFIXES = {"m": 1e-3, "u": 1e-6, "n": 1e-9}


def read_mat(path: Path) -> tuple[float, dict[str, np.ndarray], float]:
    """Return the sample rate (0 if there is no time base), the channels and the start time."""
    scalars: dict[str, float] = {}
    channels: dict[str, np.ndarray] = {}
    for name, variable_values in _load_variables(path).items():
        variable_values = np.squeeze(variable_values)
        if variable_values.dtype.kind not in "fiu" or variable_values.ndim > 2 or not variable_values.size:
            continue
        if variable_values.ndim == 0:
            scalars[name] = float(variable_values)
        elif variable_values.ndim == 1:
            channels[name] = variable_values
        else:
            columns = variable_values if len(variable_values) < variable_values.shape[1] else variable_values.T
            channels |= {f"{name}{column_number}": column for column_number, column in enumerate(columns, 1)}
    intervals_s = [
        *_find_scalars(scalars, _INTERVAL_PATTERN),
        *(1 / rate_hz for rate_hz in _find_scalars(scalars, _RATE_PATTERN) if rate_hz),
    ]
    start_s = min(_find_scalars(scalars, _START_PATTERN), default=0.0)
    sample_count = max(map(len, channels.values()), default=0)
    for name in list(channels):
        name_match = _TIME_VECTOR_PATTERN.fullmatch(name.rpartition(".")[2])
        if name_match and not (name == "T" and intervals_s):  # with another time base, T is a temperature
            times_s = channels.pop(name) * _PREFIXES.get((name_match[1] or "").lower(), 1.0)
            intervals_s.append(float(times_s[-1] - times_s[0]) / (times_s.size - 1))
            if not np.abs(np.diff(times_s) - intervals_s[-1]).max() < intervals_s[-1] / 2:
                raise InputError(f"its times, {name}, do not increase uniformly")
            start_s, sample_count = float(times_s[0]), times_s.size
    if intervals_s and not 0 < max(intervals_s) <= 1.001 * min(intervals_s):
        raise InputError(
            f"it has more than one time base: its intervals are {min(intervals_s):g} to {max(intervals_s):g} s"
        )
    channels = {
        name: _scale_codes(name, variable_values, scalars)
        for name, variable_values in channels.items()
        if len(variable_values) == sample_count
    }
    return 1 / intervals_s[0] if intervals_s else 0.0, channels, start_s


def _scale_codes(name: str, values: np.ndarray, scalars: dict[str, float]) -> np.ndarray:
    """Convert ADC codes to volts, if the structure of channel `name` has a YInc. Fractional values are not codes."""
    struct_name = name.rpartition(".")[0]
    fields = {key: value for key, value in scalars.items() if key.rpartition(".")[0] == struct_name}
    steps_v = _find_scalars(fields, _CODE_STEP_PATTERN)
    if not steps_v or (values.dtype.kind == "f" and (values != np.round(values)).any()):
        return values
    reference_code = min(_find_scalars(fields, _CODE_REFERENCE_PATTERN), default=0.0)
    return (values.astype(float) - reference_code) * steps_v[0] + min(
        _find_scalars(fields, _CODE_ORIGIN_PATTERN), default=0.0
    )


def _find_scalars(scalars: dict[str, float], pattern: re.Pattern[str]) -> list[float]:
    return [value for name, value in scalars.items() if pattern.fullmatch(name.rpartition(".")[2])]


def _load_variables(path: Path) -> dict[str, np.ndarray]:
    """Return the variables in `path` by name. A structure's fields get dotted names such as scope.CH1."""
    import h5py
    from scipy.io import loadmat

    variables: dict[str, np.ndarray] = {}

    def collect_variables(name: str, value: object) -> None:
        if isinstance(value, dict | h5py.Group):
            for key, member in value.items():
                if not key.startswith(("__", "#")):
                    collect_variables(f"{name}.{key}" if name else key, member)
        elif not isinstance(value, list) and getattr(value, "attrs", {}).get("MATLAB_class") != b"char":
            variables[name] = np.asarray(value)

    if h5py.is_hdf5(path):  # MATLAB's -v7.3
        with path.open("rb") as stream, h5py.File(stream) as file:  # HDF5 takes no file lock on a stream
            collect_variables("", file)
    else:
        collect_variables("", loadmat(path, simplify_cells=True))
    return variables
