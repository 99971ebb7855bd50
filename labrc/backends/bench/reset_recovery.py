"""Detection of a bias source or switch that was reset, and recovery from it.

Nothing here sets the light: a laser or attenuator that was reset has tripped, which stops the rig.
"""

import logging

from labrc.backends.bench.listener import NodeListener
from labrc.backends.bench.nodes import Acquisition, Node
from labrc_calibration.acquisition.frames import Frame
from labrc_drivers import InstrumentError, RecordError, Rig

_MAX_ATTEMPT_COUNT = 3


def find_reset_roles(rig: Rig) -> list[str]:
    """Return the roles, of "bias" and "switch", whose readback differs from the commanded setpoint."""
    return [role for role in ("bias", "switch") if rig.controls_role(role) and getattr(rig, role).has_lost_setpoint()]


def acquire_at_setpoints(node: Node, frame: Frame, listener: NodeListener) -> Acquisition:
    """Acquire `frame`, and repeat it with the setpoints restored if the bias or the switch lost its setpoint."""
    for _ in range(_MAX_ATTEMPT_COUNT):
        try:
            acquisition = node.acquire(frame, listener)
        except RecordError:
            if not (reset_roles := find_reset_roles(node.rig)):
                raise
        else:
            if not (reset_roles := find_reset_roles(node.rig)):
                return acquisition
        logging.getLogger("labrc").warning("restoring the lost setpoint of the %s", " and the ".join(reset_roles))
        _restore_setpoints(node, reset_roles)
    raise InstrumentError(
        f"the {' and the '.join(reset_roles)} lost the setpoint in {_MAX_ATTEMPT_COUNT} consecutive records: "
        "check the power supply, and that no other program controls the instrument"
    )


def _restore_setpoints(node: Node, reset_roles: list[str]) -> None:
    rig = node.rig
    if "bias" in reset_roles:
        assert rig.bias.commanded_v is not None
        node.restore_bias(rig.bias.commanded_v)
    if "switch" in reset_roles:
        assert rig.switch.commanded_state is not None
        rig.switch.move_to(rig.switch.commanded_state)
    node.invalidate_estimates()
