"""The options of a readout."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_serializer, field_validator, model_validator

from labrc.core.options import OptionGroup, OptionMetadata, Options

READOUTS = ("linear", "perceptron", "svm", "mlp", "p-delta")


@dataclass(frozen=True)
class UnsavedEstimator:
    """The description that a run file stores in place of a user's estimator, which would need a pickle."""

    description: str

    def __repr__(self) -> str:
        return self.description


class Training(Options):
    ridge: Annotated[
        Annotated[float, Field(ge=0)] | Literal["auto"],
        OptionMetadata(
            "The penalty on squared weights; 0 is the pseudo-inverse, and auto chooses on validation data.",
            OptionGroup.READOUT,
            accepts="float | str",
        ),
    ] = "auto"
    readout: Annotated[
        Any,
        OptionMetadata(
            f"{', '.join(READOUTS)}, or in Python any estimator object.", OptionGroup.READOUT, accepts="str | Estimator"
        ),
    ] = "linear"

    @classmethod
    def from_stored(cls, stored_options: Mapping[str, object]) -> Self:
        readout = stored_options["readout"]
        if readout not in READOUTS:
            readout = UnsavedEstimator(str(readout))
        return cls.parse({**stored_options, "readout": readout}, "a stored run")

    @property
    def is_linear(self) -> bool:
        return _is_linear(self.readout)

    def apply_choices(self, choices: Mapping[str, object], owner: str) -> Self:
        """Return a copy with `choices` applied. If they include `readout`, the ridge is reset to its default."""
        return self.parse(choices, owner) if "readout" in choices else self.with_changes(choices, owner)

    @model_validator(mode="before")
    @classmethod
    def _set_default_ridge(cls, values: Any) -> Any:
        return values if _is_linear(values.get("readout", "linear")) else {"ridge": 0.0, **values}

    @field_validator("ridge", mode="wrap")
    @classmethod
    def _validate_ridge(cls, ridge: Any, validate: Callable[[Any], Any]) -> Any:
        try:
            return validate(ridge)
        except ValueError:
            raise ValueError("it should be auto, or a number that is zero or more") from None

    @field_validator("readout")
    @classmethod
    def _validate_readout(cls, readout: Any) -> Any:
        if isinstance(readout, str) and readout.lower() in READOUTS:
            return readout.lower()
        is_estimator = hasattr(readout, "fit") and hasattr(readout, "predict") and not isinstance(readout, type)
        if not (is_estimator or isinstance(readout, UnsavedEstimator)):
            raise ValueError(f"give one of {', '.join(READOUTS)}, or from Python an estimator object")
        return readout

    @field_serializer("readout")
    def _serialize_readout(self, readout: Any) -> str:
        return readout if isinstance(readout, str) else repr(readout)

    @model_validator(mode="after")
    def _check_ridge_applies(self) -> Self:
        if self.ridge and not self.is_linear:
            raise ValueError("ridge applies only to the linear readout")
        return self


def _is_linear(readout: object) -> bool:
    return isinstance(readout, str) and readout.lower() == "linear"
