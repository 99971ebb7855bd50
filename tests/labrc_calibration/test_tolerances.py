import re
import tomllib
from pathlib import Path

import pytest
import tomli_w

import labrc
import labrc_calibration
from labrc_calibration import CalibrationError, Estimate, Tolerances
from labrc_calibration.validation.deviation import Deviation
from labrc_drivers import Rig, RigFile
from labrc_drivers.template import render_rig_template
from labrc_sim import VirtualBench

SOURCE = "".join(path.read_text("utf-8") for path in Path(labrc_calibration.__file__).parent.rglob("*.py"))


@pytest.fixture
def simulator():
    with VirtualBench() as simulator:
        yield simulator


def connect_rig(simulator, **overrides):
    return Rig(RigFile.parse(simulator.rig() | {"tolerances": overrides}), simulator.clock)


def test_tolerances_every_field_is_read_and_has_default_within_limits():
    assert set(re.findall(r"tolerances\.((?:max|min)_\w+)", SOURCE)) == set(Tolerances.model_fields)
    assert Tolerances(**Tolerances().model_dump()) == Tolerances()


def test_format_limits_every_call_names_existing_keys():
    keys = re.findall(r"""['"](\w+)['"]""", "".join(re.findall(r"format_limits\((.*?)\)", SOURCE)))
    assert keys
    assert set(keys) <= set(Tolerances.model_fields)


@pytest.mark.parametrize(
    ("overrides", "expected_keys"),
    [
        ({"max_misfit": 0.06, "min_pilot_significance": 30}, ["min_pilot_significance", "max_misfit"]),
        ({"max_misfit": 0.02, "min_pilot_significance": 60}, []),
        ({"max_phase_error_rad": 0.1}, []),
        ({"max_future_key": 1}, ["max_future_key"]),
    ],
)
def test_list_looser_keys_overrides_returns_looser_calibration_keys(overrides, expected_keys):
    assert Tolerances().list_looser_keys(overrides) == expected_keys


def test_deviation_exceeds_looser_tolerance_accepts():
    errors = Estimate(0.02, 0.001), Estimate(0.0, 0.001)
    assert Deviation(*errors, Tolerances()).exceeds()
    assert not Deviation(*errors, Tolerances(max_phase_error_rad=0.03)).exceeds()


@pytest.mark.parametrize("table", [{"max_misfitt": 0.1}, {"max_misfit": 4}, {"max_misfit": "0.1"}, 3])
def test_rig_file_bad_tolerances_are_refused_except_by_off(simulator, cli, tmp_path, table):
    path = tmp_path / "rig.toml"
    path.write_text(tomli_w.dumps(simulator.rig() | {"tolerances": table}))
    with pytest.raises(labrc.InputError, match=r"rig\.toml: .*tolerances"):
        labrc.open_rig(path)
    assert "tolerances" in cli("doctor", "--rig", path)[0]
    assert cli("off", "--rig", path)[0] == 0


@pytest.mark.parametrize(("key", "value"), [("max_misfit", 1e-5), ("min_bias_span_rad", 10)])
def test_calibrate_strict_override_rejects_and_names_key(simulator, key, value):
    with connect_rig(simulator, **{key: value}) as rig, pytest.raises(CalibrationError, match=f"{key} = {value:g}"):
        labrc.calibrate(rig, diagnose=False)


@pytest.mark.long
def test_saved_calibration_looser_than_rig_file_is_not_reused(simulator):
    with connect_rig(simulator, max_misfit=0.1) as rig:
        with labrc.open_reservoir(rig) as reservoir:
            assert reservoir.get_provenance()["tolerances"] == Tolerances(max_misfit=0.1).model_dump()
            saved_calibration = labrc.load_calibration(labrc.save_calibration(reservoir.calibration))
        assert "transfer curve" not in labrc.calibrate(rig, saved_calibration, diagnose=False).measurements
    with connect_rig(simulator) as rig:
        with pytest.raises(CalibrationError, match=r"looser .* max_misfit"):
            saved_calibration.recorder(rig)
        assert reservoir.load_saved_calibration(rig) is None
        calibration_report = labrc.calibrate(rig, saved_calibration, diagnose=False)
    assert "transfer curve" in calibration_report.measurements
    assert "tolerance_overrides" not in calibration_report.calibration.model_dump()


def test_rig_template_uncommented_tolerances_are_valid():
    example = re.search(r"# \[tolerances\]\n.*", render_rig_template({}))[0].replace("# ", "")
    assert Tolerances(**tomllib.loads(example)["tolerances"]).get_overrides()


@pytest.mark.long
def test_run_file_with_override_stores_every_tolerance(simulator, tmp_path):
    with connect_rig(simulator, max_phase_error_rad=0.02) as rig:
        labrc.run_task("narma10", rig, train=150, test=50, out=tmp_path / "run.h5")
    stored_tolerances = labrc.load_run(tmp_path / "run.h5").provenance["tolerances"]
    assert stored_tolerances == Tolerances(max_phase_error_rad=0.02).model_dump()
