"""Memory capacity (the paper's Fig. 3)."""

from typing import Annotated

from labrc.core.encoding import build_delay_line
from labrc.core.options import OptionGroup, OptionMetadata
from labrc.core.problem import SeriesProblem
from labrc.tasks.task import GeneratedTask, create_data_rng

_INITIAL_LAG_COUNT = 50  # doubled until the memory function has decayed


class Memory(GeneratedTask):
    """Recall white noise. The newest input is lag 1, and the baseline uses only the reservoir's inputs."""

    name = "memory"
    default_metric = "capacity"

    discount_chance: Annotated[
        bool,
        OptionMetadata(
            "Count only recall above chance. Without it, capacity is the paper's plain sum.",
            OptionGroup.SERIES,
            flag="--discount-chance/--count-chance",
        ),
    ] = True

    def build_problem(self, seed: int, mode: str | None) -> SeriesProblem:
        series = create_data_rng(seed).uniform(-1, 1, self.length)
        encoding = self.build_encoding(mode)
        inputs = encoding.apply(series)
        targets = build_delay_line(series, _INITIAL_LAG_COUNT)
        return SeriesProblem(
            self.default_metric,
            inputs,
            targets,
            self.split,
            encoding,
            encoding.taps,
            discount_chance=self.discount_chance,
        )
