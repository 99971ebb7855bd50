from types import SimpleNamespace

import pytest

import labrc
import labrc_drivers
from labrc_drivers import Rig, RigFile

from support.docs_examples import read_docs_example


def test_get_driver_class_invalid_class_names_the_defect(monkeypatch):
    from labrc_drivers import registry, roles
    from labrc_drivers.text_instrument import ScpiInstrument
    from labrc_drivers.vendors.yokogawa_gs200 import GS200

    invalid_drivers = {
        "lacks _set_level_v, _turn_on, setpoint_v": type(
            "A", (ScpiInstrument, roles.BiasSource), {"Config": roles.BiasConfig}
        ),
        "last of its bases": type("B", (roles.BiasSource, ScpiInstrument), {"Config": roles.BiasConfig}),
        "needs a comma": type("C", (GS200,), {"models": "GS210"}),
    }
    for message, driver in invalid_drivers.items():
        entry_point = SimpleNamespace(name="custom", load=lambda driver=driver: driver)
        monkeypatch.setattr(registry, "entry_points", lambda group, entry_point=entry_point: [entry_point])
        with pytest.raises(labrc_drivers.InputError, match=message):
            registry.get_driver_class("bias", "custom")


@pytest.mark.long
def test_registry_entry_point_driver_runs_task(tmp_path, monkeypatch, virtual_bench, cli):
    """Install the example driver from the docs as a package with an entry point."""
    (tmp_path / "my_bias.py").write_text(read_docs_example("my_bias.py"))
    (dist_info := tmp_path / "my_bias-1.dist-info").mkdir()
    (dist_info / "METADATA").write_text("Name: my-bias\nVersion: 1\n")
    (dist_info / "entry_points.txt").write_text("[labrc.bias]\nmy-bias = my_bias:MyBias\n")
    monkeypatch.syspath_prepend(tmp_path)
    rig_tables = virtual_bench.rig()
    rig_tables["bias"]["driver"] = "my-bias"
    with Rig(RigFile.parse(rig_tables), virtual_bench.clock) as rig:
        assert labrc.run_task("memory", rig).score > 5.8
