import numpy as np
import pytest

import labrc


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"nodes": 0}, "nodes"),
        ({"nodes": 10**9}, "nodes"),
        ({"kappa": float("nan")}, "kappa"),
        ({"mode": "lsm"}, "esn"),
        ({"phi": "half"}, "phi"),
        ({"mask": "ternary"}, "binary"),
        ({"mask": np.ones((3, 2)), "nodes": 4}, "3 rows"),
        ({"tau": 1e-4}, "tau does not apply to the ideal"),
        ({"theta": 1e-6, "mismatch": 2}, "only one"),
        ({"theta": 1.0}, "delay"),
    ],
)
def test_open_reservoir_invalid_setting_error_names_it(settings, message):
    with pytest.raises(labrc.InputError, match=message):
        labrc.open_reservoir("ideal", **settings)


@pytest.mark.parametrize(
    ("rig", "name", "value"),
    [
        ("network", "kappa", 0.9),
        ("network", "neuron", "lif"),
        ("network", "repeats", 2),
        ("liquid", "phi", 1),
        ("ideal", "leak", 1),
    ],
)
def test_run_task_option_of_other_backend_error_names_it(rig, name, value):
    with pytest.raises(labrc.InputError, match=f"{name} does not apply"):
        labrc.run_task("memory", rig, **{name: value})
