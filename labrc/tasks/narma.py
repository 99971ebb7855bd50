"""The NARMA10 system."""

from typing import ClassVar

from labrc.core.problem import SeriesProblem
from labrc.tasks.task import BASELINE_TAPS, DelayedCopyTask, GeneratedTask, create_data_rng


class Narma10(DelayedCopyTask, GeneratedTask):
    name = "narma10"
    default_metric = "nmse"
    elm_inputs = 12
    # Ten steps of memory need a loop near its threshold on a slope. Chosen on the default bench's validation data.
    closed_loop_settings: ClassVar = {"kappa": 0.98, "phi": 1.65, "gamma": 0.36, "bias_scale": 0.4, "mismatch": 20.0}

    def build_problem(self, seed: int, mode: str | None) -> SeriesProblem:
        from labrc.tasks.generators import generate_narma10

        u, y = generate_narma10(self.length, create_data_rng(seed))
        encoding = self.build_encoding(mode, mean=(0.25,), deviation=(0.25,))
        return SeriesProblem(self.default_metric, encoding.apply(u), y, self.split, encoding, BASELINE_TAPS)
