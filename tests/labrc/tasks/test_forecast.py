import numpy as np
import pytest

import labrc


@pytest.mark.parametrize(("options", "cause"), [({"horizon": 2}, "horizon of 1"), ({"test": 50}, "as many test rows")])
def test_free_run_with_invalid_options_raises(options, cause):
    with pytest.raises(labrc.InputError, match=cause):
        labrc.run_task("mackey-glass", free_run=100, **options)


def test_mackey_glass_without_noise_reaches_reference_nrmse():
    assert np.log10(labrc.run_task("mackey-glass", "ideal").score) == pytest.approx(-3.5, abs=0.3)
