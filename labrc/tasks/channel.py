"""Equalising a nonlinear wireless channel (the paper's Fig. 5)."""

from typing import Annotated

import numpy as np
from pydantic import Field

from labrc.core.options import OptionGroup, OptionMetadata
from labrc.core.problem import SYMBOLS, SeriesProblem
from labrc.tasks.task import BASELINE_TAPS, DelayedCopyTask, GeneratedTask, Test, Train, Validation, create_data_rng

# the weights of s(n + 2) down to s(n - 7)
TAPS = (0.08, -0.12, 1, 0.18, -0.1, 0.091, -0.05, 0.04, 0.03, 0.01)


def transmit(
    symbols: np.ndarray, snr_db: float, rng: np.random.Generator, gain: np.ndarray | float = 1.0
) -> np.ndarray:
    """Return the received value for each of `symbols`.

    `gain` applies before the nonlinearity, and may differ per symbol.
    """
    linear_output = gain * np.convolve(symbols, TAPS)[2 : 2 + symbols.size]
    noiseless_output = linear_output + 0.036 * linear_output**2 - 0.011 * linear_output**3
    return noiseless_output + noiseless_output.std() * 10 ** (-snr_db / 20) * rng.standard_normal(symbols.size)


class Channel(DelayedCopyTask, GeneratedTask):
    """Recover s(n - target_delay). The paper gives no delay; 2 covers the channel's two precursor taps."""

    name = "channel"
    default_metric = "ser"
    elm_inputs = 7
    gamma = 0.1

    train: Train = 2000
    validation: Validation = 6000
    test: Test = 6000
    channel_snr_db: Annotated[
        float,
        Field(ge=-100, le=400),
        OptionMetadata("The channel's own signal-to-noise ratio.", OptionGroup.SERIES, "dB", flag="--channel-snr"),
    ] = 28.0
    target_delay: Annotated[
        int,
        Field(ge=0, le=40),
        OptionMetadata("Recover the symbol that was sent this many steps back.", OptionGroup.SERIES),
    ] = 2

    def build_problem(self, seed: int, mode: str | None) -> SeriesProblem:
        rng = create_data_rng(seed)
        encoding = self.build_encoding(mode)
        symbols = rng.choice(SYMBOLS, self.length + 2)
        received_signal = transmit(symbols, self.channel_snr_db, rng)[:-2]
        targets = np.roll(symbols, self.target_delay)[:-2]
        return SeriesProblem(
            self.default_metric, encoding.apply(received_signal), targets, self.split, encoding, BASELINE_TAPS
        )
