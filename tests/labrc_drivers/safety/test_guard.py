import threading

import numpy as np
import pytest

import labrc
from labrc_calibration import Recorder, measure_transfer_curve
from labrc_drivers import Rig, StoppedError, turn_off

OFF = (False, False)


def test_closed_rig_refuses_every_call(rig, get_outputs):
    reservoir, ramp_to = labrc.open_reservoir(rig), rig.laser.ramp_to
    rig.close()
    for action in (
        lambda: ramp_to(5),
        lambda: rig.bias.ramp_to(1),
        lambda: rig.awg.load(np.ones(16), 1e6),
        lambda: rig.switch.move_to(1),
        lambda: rig.laser.link.write("OUTP ON"),
        rig.digitizer.arm,
        rig.laser.off,
        rig.make_safe,
        rig.__enter__,
        lambda: labrc.calibrate(rig),
        lambda: labrc.run_task("memory", rig),
        lambda: reservoir.run([0.0]),
        lambda: reservoir.configure(kappa=0.5),
    ):
        with pytest.raises(StoppedError, match="closed"):
            action()
    assert get_outputs() == OFF and reservoir.settings.kappa == 0.9


def test_stop_interrupts_ramp_in_another_thread(rig_path, get_outputs, wait_until, virtual_bench):
    rig_path.write_text(rig_path.read_text().replace("keep_warm", "ramp_mw_per_s = 0.1\nkeep_warm"))
    errors = []

    def ramp_laser():
        with pytest.raises(StoppedError) as error_info:
            rig.laser.ramp_to(20)
        errors.append(error_info)

    with Rig(rig_path) as rig:
        (thread := threading.Thread(target=ramp_laser)).start()
        wait_until(lambda: virtual_bench.plant.power_mw > 0)
        turn_off(rig_path)
        thread.join(10)
        assert errors and get_outputs() == OFF
    assert get_outputs() == OFF  # keep_warm is overridden


@pytest.mark.parametrize(
    "patch_target", ["labrc_calibration.routines.transfer.fit_surface", "labrc_drivers.safety.guard.Guard.sleep"]
)
def test_ctrl_c_in_routine_turns_outputs_off(virtual_bench, rig_path, get_outputs, monkeypatch, patch_target):
    def raise_interrupt(*arguments):
        monkeypatch.undo()
        raise KeyboardInterrupt

    rig = Rig(rig_path, virtual_bench.clock)
    rig.laser.ramp_to(5)
    monkeypatch.setattr(patch_target, raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        measure_transfer_curve(Recorder(rig))
    assert get_outputs() == OFF
    rig.close()
