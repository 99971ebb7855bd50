from types import SimpleNamespace

import pytest

import labrc_drivers
from labrc_drivers import Rig, RigFile


@pytest.mark.parametrize(
    ("role", "method", "result", "call_method", "message"),
    [
        (
            "bias",
            "_turn_on",
            None,
            lambda rig: rig.bias.ramp_to(1),
            r"CustomDriver._turn_on\(\) must return a number, not None",
        ),
        ("bias", "_turn_on", float("nan"), lambda rig: rig.bias.ramp_to(1), "must return a number, not nan"),
        ("switch", "state", "1", lambda rig: rig.switch.state(), "must return a number, not '1'"),
        ("digitizer", "fetch", [0.1], lambda rig: rig.digitizer.fetch(), "must return a Record"),
    ],
)
def test_driver_wrong_return_type_names_the_method(
    virtual_bench, monkeypatch, role, method, result, call_method, message
):
    from labrc_drivers import registry

    tables = virtual_bench.rig()
    driver = type(
        "CustomDriver", (registry.get_driver_class(role, tables[role]["driver"]),), {method: lambda self: result}
    )
    monkeypatch.setattr(registry, "entry_points", lambda group: [SimpleNamespace(name="custom", load=lambda: driver)])
    tables[role]["driver"] = "custom"
    with (
        Rig(RigFile.parse(tables), virtual_bench.clock) as rig,
        pytest.raises(labrc_drivers.InstrumentError, match=message),
    ):
        call_method(rig)
