import numpy as np
import pytest

import labrc


@pytest.mark.bench(instruments={"bias": "keithley2400"})
def test_pymeasure_bias_is_ramped_within_limits(virtual_bench, open_rig_with):
    pytest.importorskip("pymeasure")
    from pymeasure.instruments import Instrument, SCPIMixin

    class Source(SCPIMixin, Instrument):
        voltage = Instrument.control(":SOUR:VOLT?", ":SOUR:VOLT %g", "Volts.")
        enabled = Instrument.control(":OUTP?", ":OUTP %d", "On.", values={True: 1, False: 0}, map_values=True)

    terminators = {"read_termination": "\n", "write_termination": "\n"}
    source = Source(virtual_bench.servers["bias"].address, "source", visa_library="@py", **terminators)
    table = {
        "driver": "python",
        "address": "smu.voltage",
        "output": "smu.enabled",
        "min_v": -2,
        "max_v": 2,
        "ramp_v_per_s": 1,
    }
    with open_rig_with({"bias": table}, smu=source) as rig:
        start_s = rig.clock.now()
        rig.bias.ramp_to(1.5)
        assert rig.bias.setpoint_v() == virtual_bench.plant.bias_v == 1.5 and rig.clock.now() - start_s >= 1.5
        with pytest.raises(labrc.LimitError):
            rig.bias.ramp_to(2.1)
    source.adapter.close()


def test_qcodes_laser_is_ramped_and_turned_off(open_rig_with):
    pytest.importorskip("qcodes")
    from qcodes.parameters import Parameter

    power_readings_w = []
    power = Parameter(
        "power", set_cmd=power_readings_w.append, get_cmd=lambda: power_readings_w[-1] if power_readings_w else 0.0
    )
    table = {"driver": "python", "address": "power", "scale": 1e-3, "max_power_mw": 10}
    with open_rig_with({"laser": table}, power=power) as rig:
        rig.laser.ramp_to(10)
        assert power_readings_w[-1] == 0.01 and np.diff(power_readings_w).max() <= 0.00101
    assert power_readings_w[-1] == 0


def test_laser_that_reads_nonzero_is_not_reported_off(open_rig_with):
    table = {"driver": "python", "address": "power", "read": "get_power", "max_power_mw": 10}
    with pytest.raises(labrc.InputError, match="needs an output"):
        open_rig_with({"laser": table | {"min_power_mw": 4}})
    with pytest.raises(labrc.UnsafeStateError, match=r"LASER MAY STILL BE ON.*still reads 4 mW"):
        open_rig_with({"laser": table}, power=lambda mw: None, get_power=lambda: 4.0).close()
