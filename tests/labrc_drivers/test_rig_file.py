import pytest

import labrc
from labrc_drivers import InputError, RigFile
from labrc_sim import VirtualBench


@pytest.fixture
def contents():
    with VirtualBench() as simulator:
        return simulator.rig()


def test_parse_generator_and_bias_on_one_c_series_module_raises(virtual_bench):
    ni = {"driver": "ni", "max_v": 4}
    tables = {"awg": ni | {"address": "cDAQ1Mod2/ao0"}, "bias": ni | {"address": "cDAQ1Mod2/ao1", "min_v": -4}}
    with pytest.raises(InputError, match="C Series"):
        RigFile.parse(virtual_bench.rig() | tables)


def test_parse_several_problems_reports_all(contents):
    contents["laser"]["max_power"] = contents["laser"].pop("max_power_mw")
    contents["awg"]["max_v"] = "4.5"
    contents["digitizer"]["driver"] = "dho9000"
    contents["lazer"] = contents.pop("switch")
    with pytest.raises(InputError) as error:
        RigFile.parse(contents)
    for expected_text in (
        "key laser.max_power",
        "laser.max_power_mw is missing",
        "awg.max_v",
        "dho9000",
        "key lazer",
    ):
        assert expected_text in str(error.value)
    with pytest.raises(InputError, match=r"needs a table \[awg\].*needs a table \[digitizer\]"):
        RigFile.parse({})


def test_parse_later_version_raises(contents):
    with pytest.raises(InputError, match="version 2"):
        RigFile.parse(contents | {"version": 2})


def test_to_toml_loaded_file_returns_original_text(tmp_path):
    from labrc_drivers import RigFile

    text = '# bench 2\n[awg]\ndriver = "33522b"\naddress = "a"\nmax_v = 2.0\nload_ohm = 50.0\n'
    text += '[digitizer]\ndriver = "dho814"\naddress = "b"\n'
    (tmp_path / "lab.toml").write_text(text)
    assert RigFile.load(tmp_path / "lab.toml").to_toml() == text


def test_loop_table_invalid_entry_raises_with_key(connect):
    simulator, _ = connect()
    assert RigFile.parse(simulator.rig() | {"loop": {"delay_s": 8e-6, "v_pi_v": 5}}).loop.delay_s == 8e-6
    for table, cause in ({"delay": 1}, "loop.delay"), ({"delay_s": 247}, "loop.delay_s"), ({"node": "x"}, "loop.node"):
        with pytest.raises(labrc.InputError, match=cause):
            RigFile.parse(simulator.rig() | {"loop": table})
