"""The settings that the panel has controls for. The spin boxes are derived from the settings' declarations."""

import math
from dataclasses import dataclass

from labrc.backends.settings import BenchSettings
from labrc.core.options import OptionGroup

_MAX_MAGNITUDE = 1000.0  # beyond any rig's limits, so that the rig rejects a value with its own message
_RESOLUTION = 0.001


@dataclass(frozen=True)
class NumberControl:
    name: str
    label: str
    tooltip: str
    scale: float  # the setting's value is the displayed value times this factor
    minimum: float  # in displayed units
    maximum: float


def build_number_controls() -> list[NumberControl]:
    """Return a control for each setting that has a symbol, with the operating point's settings first."""
    declarations = [
        declaration for declaration in BenchSettings.get_declarations().values() if declaration.metadata.symbol
    ]
    controls = []
    for declaration in sorted(
        declarations, key=lambda declaration: declaration.metadata.group is not OptionGroup.OPERATING_POINT
    ):
        metadata = declaration.metadata
        is_phase = metadata.group is OptionGroup.OPERATING_POINT and metadata.unit == "rad"
        display_scale = math.pi if is_phase else 1.0
        label = f"{metadata.symbol} / π" if is_phase else metadata.symbol
        minimum, maximum = declaration.limits
        minimum = max(minimum / display_scale, -_MAX_MAGNITUDE)
        if not declaration.includes_minimum:
            minimum += _RESOLUTION
        controls.append(
            NumberControl(
                declaration.name,
                label,
                metadata.description,
                display_scale,
                minimum,
                min(maximum / display_scale, _MAX_MAGNITUDE),
            )
        )
    return controls


def get_control_values(settings: BenchSettings) -> dict[str, object]:
    names = [*(control.name for control in build_number_controls()), "mode", "trim"]
    return {name: getattr(settings, name) for name in names}
