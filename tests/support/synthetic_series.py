"""Series with a trend, a season or a random walk, and the score of `predict` on them."""

import numpy as np

import labrc

KINDS = ("trend", "growth", "season", "trend and season", "random walk", "drifting walk", "prices")


def make_series(kind, length, seed):
    rng = np.random.default_rng([seed, length, KINDS.index(kind)])
    progress = np.arange(length) / length
    noise = rng.normal(size=length)
    noise_std = 10 ** rng.uniform(-2, -0.7)
    phases = 2 * np.pi * np.arange(length) / rng.choice([4, 7, 12, 24]) + rng.uniform(0, 6)
    season = np.sin(phases) + rng.uniform(0, 0.5) * np.sin(2 * phases + 1)
    return {
        "trend": rng.uniform(-5, 5) + rng.choice([-3, 3]) * progress + noise_std * noise,
        "growth": 100 * np.exp(2 * progress + 0.1 * season + 0.3 * noise_std * noise),
        "season": 10 + season + 2 * noise_std * noise,
        "trend and season": 5 * progress + season + 2 * noise_std * noise,
        "random walk": np.cumsum(noise),
        "drifting walk": np.cumsum(noise + 0.3),
        "prices": 50 * np.exp(np.cumsum(0.01 * rng.standard_t(4, length))),
    }[kind]


def compute_baseline_ratio(kind, length, seed, reservoir):
    """Return the test NMSE of `predict` divided by that of the baseline with the lower test NMSE."""
    run = labrc.run_task("predict", reservoir, data=make_series(kind, length, seed))
    return run.score / min(run.baseline, run.result.last_value)
