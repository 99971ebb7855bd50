"""The entries of a mask training's learning curve. Loading a tuning imports this module, so it imports no solver."""

from typing import TypedDict


class CurvePoint(TypedDict):
    stage: str
    step: int
    training: float | None
    validation: float | None
