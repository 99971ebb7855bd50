"""The options that reproduce a published protocol: the metric, the split and the washout."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from labrc.core.options import OptionGroup, OptionMetadata
from labrc.tasks.task import Task
from labrc_drivers import InputError


def _parse_metric_name(value: Any) -> Any:
    if callable(value):
        raise ValueError("give a metric's name. For a custom metric, use the run's result.prediction and targets")
    return value and str(value).lower().replace("_", "-").replace(" ", "-")


def _parse_sizes(value: Any) -> Any:
    return value.replace("/", ",").split(",") if isinstance(value, str) else value


def _validate_sizes(sizes: list[float] | None) -> list[float] | None:
    if sizes is None:
        return None
    if len(sizes) not in (2, 3) or min(sizes) < 0 or not (sizes[0] and sizes[-1]):
        raise ValueError("it should be train,validation,test or train,test")
    if not (all(size.is_integer() for size in sizes) or sum(sizes) < 1 + 1e-9):
        raise ValueError("it should be row counts, or fractions that add up to 1 at most")
    return sizes


class ProtocolTask(Task):
    metric: Annotated[
        Literal["nmse", "nrmse", "mse", "rmse", "mae", "accuracy", "error-rate"] | None,
        BeforeValidator(_parse_metric_name),
        OptionMetadata(
            "The score. With accuracy or error-rate the targets are classes. Default: the task's.", OptionGroup.DATA
        ),
    ] = None
    split: Annotated[
        list[float] | None,
        BeforeValidator(_parse_sizes),
        AfterValidator(_validate_sizes),
        OptionMetadata(
            "Rows or shares, in the data's order: train,validation,test or train,test.",
            OptionGroup.DATA,
            accepts="Sequence[float] | str | None",
        ),
    ] = None
    washout: Annotated[
        int | None,
        Field(ge=0),
        OptionMetadata(
            "First states to drop. Default: a tenth of a series, up to 100, and none of a sequence.", OptionGroup.DATA
        ),
    ] = None

    @classmethod
    def resolve_metric(cls, options: Mapping[str, object]) -> str:
        return _parse_metric_name(options.get("metric")) or cls.default_metric

    @property
    def chosen_metric(self) -> str:
        return self.metric or self.default_metric


def compute_part_sizes(split: list[float], sample_count: int, unit_name: str) -> tuple[int, int, int]:
    """Return the training, validation and test sizes for `sample_count` samples. The validation size may be 0."""
    part_sizes = split if len(split) == 3 else [split[0], 0, split[1]]
    if sum(part_sizes) < 1 + 1e-9:
        train_count = int(part_sizes[0] * sample_count + 1e-6)
        validation_count = int((part_sizes[0] + part_sizes[1]) * sample_count + 1e-6) - train_count
        return (
            train_count,
            validation_count,
            int(sum(part_sizes) * sample_count + 1e-6) - train_count - validation_count,
        )
    if sum(part_sizes) > sample_count:
        raise InputError(f"the split needs {sum(part_sizes):.0f} {unit_name}, and there are {sample_count}")
    return int(part_sizes[0]), int(part_sizes[1]), int(part_sizes[2])
