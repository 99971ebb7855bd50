import numpy as np
import pytest

import labrc
from labrc_drivers.knobs import Knob, KnobConfig
from labrc_drivers.python_endpoints import AddressResolver

TASK_SIZES = {"train": 300, "validation": 100, "test": 100, "nodes": 50}


@pytest.mark.long
def test_sweep_sets_knobs_and_logs_meters(virtual_bench, open_rig_with, tmp_path):
    temperatures = [25.0]

    def set_temperature(temperature_c):
        virtual_bench.plant.phase_offset_rad = 0.02 * (temperature_c - 25)
        temperatures.append(temperature_c)

    knob = {
        "address": "set_temperature",
        "read": "get_temperature",
        "min": 20,
        "max": 30,
        "ramp_per_s": 2,
        "settle_s": 1,
    }
    tables = {
        "knobs": {"temperature_c": knob},
        "meters": {"laser_mw": {"address": "meter"}, "broken": {"address": "fail"}},
    }
    python_objects = {
        "set_temperature": set_temperature,
        "get_temperature": lambda: temperatures[-1],
        "meter": lambda: virtual_bench.plant.power_mw,
    }
    with open_rig_with(tables, **python_objects, fail=lambda: 1 / 0) as rig, labrc.open_reservoir(rig) as reservoir:
        grid = {"kappa": [0.5, 0.9], "temperature_c": [22, 28, 31]}
        table = labrc.sweep("memory", grid, reservoir, skip_unreachable=True, **TASK_SIZES).table
        points = table[~table.reference]
        assert points[points.temperature_c == 31].error.str.contains("outside 20 to 30").all()
        scored_points = points.dropna(subset="score")
        np.testing.assert_allclose(scored_points.meter_laser_mw, scored_points.kappa / 0.0675, rtol=0.02)
        assert len(scored_points) == 4 and scored_points.phase_error_rad.abs().max() < 0.012
        assert np.abs(np.diff(temperatures)).max() <= 0.101 and max(temperatures) == 28

        labrc.run_task("memory", reservoir, knobs="temperature_c=23", out=tmp_path / "run.h5", **TASK_SIZES)
        run = labrc.load_run(tmp_path / "run.h5")
        assert run.settings["knobs"] == {"temperature_c": 23} and temperatures[-1] == 23
        assert [take.meters for take in run.takes()] == [{"laser_mw": pytest.approx(13.3, abs=0.2)}]
        setpoints = next(run.takes()).setpoints
        assert setpoints["temperature_c"] == 23 and setpoints["power_mw"] == pytest.approx(13.3, abs=0.2)
        temperatures.append(50)
        with pytest.raises(labrc.LimitError, match="as it was left: 50"):
            reservoir.run([0.0])
        with pytest.raises(labrc.InputError, match="Did you mean temperature_c"):
            labrc.run_task("memory", reservoir, temperature=23)


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"meters": {"a": {"address": "absent.power"}}}, "there is no object 'absent'"),
        ({"meters": {"a": {"address": "no_such_module:power"}}}, "ModuleNotFoundError"),
        ({"meters": {"a": {"address": "number"}}}, "is a float, and not a function"),
        ({"meters": {"A b": {"address": "f"}}}, "lower-case letters"),
        ({"knobs": {"a": {"address": "g", "min": 0, "max": 1}}}, "must take a value"),
        ({"knobs": {"a": {"address": "f"}}}, "knobs.a.min is missing"),
        (
            {"knobs": {"a": {"address": "f", "min": 0, "max": 1, "ramp_per_s": 1}}},
            "has no readback for its start value",
        ),
    ],
)
def test_invalid_knob_or_meter_names_the_cause(open_rig_with, tables, cause):
    with pytest.raises(labrc.LabrcError, match=cause):
        open_rig_with(tables, number=1.0, f=print, g=lambda: None)
    open_rig_with({}).close()  # the failed attempt released its locks


def test_knob_readback_reverted_is_not_at_setpoint(connect):
    temperatures_c = [20.0]
    python_objects = {"set_temperature": temperatures_c.append, "get_temperature": lambda: temperatures_c[-1]}
    table = {"address": "set_temperature", "read": "get_temperature", "min": 15.0, "max": 35.0}
    config = KnobConfig.model_validate(table, context=AddressResolver(python_objects))
    knob = Knob("temperature_c", config, connect()[0].clock)
    knob.ramp_to(30.0)
    assert knob.is_at(30.0)
    temperatures_c.append(20.0)
    assert not knob.is_at(30.0)
