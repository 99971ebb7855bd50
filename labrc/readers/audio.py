"""WAV file reading, and mel-frequency cepstral coefficients (MFCCs), the standard features for speech."""

import warnings
from functools import cache
from pathlib import Path

import numpy as np

from labrc_drivers import InputError

MAX_AUDIO_RATE_HZ = 16_000
_COEFFICIENT_COUNT = 13
_BAND_COUNT = 26
_WINDOW_S = 0.032
_HOP_S = 0.016
_PRE_EMPHASIS = 0.97
_FLOOR_DB = 60  # relative to the highest band energy of the recording
_SILENCE_DB = 30  # a frame this far below the highest frame energy is silence


def read_wav(path: Path) -> tuple[int, np.ndarray]:
    """Return the sample rate in Hz, and the samples shaped (samples, channels) with a full scale of ±1."""
    from scipy.io import wavfile

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Chunk .non-data.")  # metadata chunks, such as tags
            rate_hz, samples = wavfile.read(path)
    except OSError:
        raise
    except Exception as error:  # a corrupt file can raise any exception type
        raise InputError(f"it is not a WAV file that SciPy can read: {error}") from None
    if not samples.size or rate_hz <= 0:
        raise InputError("it has no samples")
    channel_samples = samples.reshape(len(samples), -1).astype(float)
    if samples.dtype.kind != "f":
        channel_samples /= 2.0 ** (8 * samples.itemsize - 1)
    return rate_hz, channel_samples - (samples.dtype.kind == "u")


def compute_mfcc(samples: np.ndarray, rate_hz: int, target_rate_hz: int) -> np.ndarray:
    """Return the MFCCs of `samples`, shaped (frames, 13), after resampling from `rate_hz` to `target_rate_hz`.

    Leading and trailing silence is trimmed, and the amplitude is normalised.
    """
    from scipy.fft import dct, rfft

    if rate_hz != target_rate_hz:
        from scipy.signal import resample_poly

        samples = resample_poly(samples, target_rate_hz, rate_hz)
    window_length = round(_WINDOW_S * target_rate_hz)
    preemphasized_samples = np.append(
        samples[1:] - _PRE_EMPHASIS * samples[:-1], np.zeros(max(window_length + 1 - len(samples), 0))
    )
    frames = np.lib.stride_tricks.sliding_window_view(preemphasized_samples, window_length)[
        :: round(_HOP_S * target_rate_hz)
    ]
    band_energies = np.abs(rfft(frames * np.hamming(window_length))) ** 2 @ _build_mel_filters(
        target_rate_hz, window_length
    )
    frame_energies = band_energies.sum(axis=1)
    if not 0 < frame_energies.max() < np.inf:
        raise InputError("it is silent")
    active_frames = np.flatnonzero(frame_energies > frame_energies.max() * 10 ** (-_SILENCE_DB / 10))
    band_energies = band_energies[active_frames[0] : active_frames[-1] + 1] / band_energies.max()
    return dct(np.log(band_energies + 10 ** (-_FLOOR_DB / 10)), norm="ortho")[:, :_COEFFICIENT_COUNT]


@cache
def _build_mel_filters(rate_hz: int, window_length: int) -> np.ndarray:
    """Return triangular filters that are evenly spaced on the mel scale, shaped (frequencies, bands)."""
    edges_hz = 700 * np.expm1(np.linspace(0, np.log1p(rate_hz / 2 / 700), _BAND_COUNT + 2))
    frequencies_hz = np.fft.rfftfreq(window_length, 1 / rate_hz)
    return np.column_stack(
        [
            np.interp(frequencies_hz, edges_hz[band_index : band_index + 3], [0, 1, 0])
            for band_index in range(_BAND_COUNT)
        ]
    )
