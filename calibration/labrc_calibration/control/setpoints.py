"""Setting the power and the bias directly, for a node that has no model."""

from labrc_drivers import LimitError, Rig

_DEFAULT_POWER_FRACTION = 0.5  # This is a fraction of the maximum power.


def check_setpoints(rig: Rig, power_mw: float | None, bias_v: float | None) -> None:
    if power_mw is not None:
        if rig.instruments.keys().isdisjoint({"laser", "attenuator"}):
            raise LimitError("power_mw needs a laser or an attenuator, and the rig file has neither table")
        low_mw, high_mw = rig.light.get_power_limits_mw()
        if not low_mw <= power_mw <= high_mw:
            raise LimitError(f"power_mw = {power_mw:g} needs {rig.light.describe_limit_violation(power_mw)}")
    if bias_v is not None and not rig.bias.config.min_v <= bias_v <= rig.bias.config.max_v:
        config = rig.bias.config
        raise LimitError(
            f"bias_v = {bias_v:g} is outside {config.min_v:g} to {config.max_v:g} V (min_v and max_v in the rig file)"
        )


def apply_setpoints(rig: Rig, power_mw: float | None, bias_v: float | None) -> None:
    """Ramp to `power_mw` and `bias_v`. They default to half the maximum power and 0 V."""
    check_setpoints(rig, power_mw, bias_v)
    if bias_v is not None or rig.controls_role("bias"):
        rig.bias.ramp_to(bias_v or 0.0)
    if rig.light.is_settable or "laser" in rig.instruments:
        min_mw, max_mw = rig.light.get_power_limits_mw()
        light_source = rig.light if rig.light.is_settable else rig.laser
        light_source.ramp_to(max(min_mw, _DEFAULT_POWER_FRACTION * max_mw) if power_mw is None else power_mw)
