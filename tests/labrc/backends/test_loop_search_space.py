import pytest

import labrc


@pytest.mark.parametrize(("max_kappa", "expected"), [(2.0, 1.3), (1.35, 1.188), (1.1, 1.0), (0.8, 0.792)])
def test_kappa_search_range_keeps_margin_below_power_limit(max_kappa, expected):
    from labrc.backends.loop_search_space import compute_kappa_search_range, narrow_search_space

    settings = labrc.open_reservoir("ideal").settings
    search_space = narrow_search_space(
        settings.get_search_space(), settings, *compute_kappa_search_range(0.1, max_kappa)
    )
    assert search_space["kappa"].high == pytest.approx(expected)
