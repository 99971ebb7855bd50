"""Suggestions for misspelt keyword arguments."""

import pytest

import labrc


@pytest.mark.parametrize(
    ("misspelling", "suggestion"), [("column", "columns"), ("snr", "snr_db"), ("Kappa", "kappa"), ("gama", "gamma")]
)
def test_run_task_misspelt_option_suggests_nearest_name(misspelling, suggestion):
    with pytest.raises(labrc.InputError, match=rf"Did you mean {suggestion}\?"):
        labrc.run_task("predict", "ideal", data="unread.csv", **{misspelling: 1})


def test_accept_options_misspelt_parameter_suggests_nearest_name():
    with pytest.raises(labrc.InputError, match=r"Did you mean trials\?"):
        labrc.tune("narma10", "ideal", trails=3)
