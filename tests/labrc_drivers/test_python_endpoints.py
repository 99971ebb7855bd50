from pathlib import Path

import tomli_w

from labrc_sim import Bench, VirtualBench


def test_module_beside_rig_file_is_imported_by_cli(cli):
    Path("beside_the_rig.py").write_text("from pathlib import Path\ndef power(mw): Path('mw').write_text(str(mw))")
    with VirtualBench(Bench(instruments={"laser": "none"})) as simulator:
        laser = {"driver": "python", "address": "beside_the_rig:power", "max_power_mw": 10}
        Path("rig.toml").write_text(tomli_w.dumps(simulator.rig() | {"laser": laser}))
        assert "the watchdog cannot turn it off" in cli("doctor")[1] and not Path("mw").exists()
        assert cli("off") == (0, "Laser and generator are off.\n") and Path("mw").read_text() == "0.0"
