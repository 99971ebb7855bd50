import numpy as np
import pytest

import labrc

INPUTS = np.random.default_rng(0).uniform(-1, 1, (60, 2))


@pytest.mark.parametrize("rig", ["ideal", "continuous", "virtual"])
def test_run_after_other_inputs_starts_from_rest(rig):
    tolerance = 5e-3 if rig == "virtual" else 0
    with labrc.open_reservoir(rig, nodes=50, snr_db=None) as reservoir:
        assert isinstance(reservoir, labrc.Reservoir) and reservoir.simulated
        first_states = reservoir.run(INPUTS[:, 0])
        assert reservoir.run(INPUTS).shape == first_states.shape == (60, 50)
        np.testing.assert_allclose(reservoir.run(INPUTS[:, :1]), first_states, atol=tolerance)
        np.testing.assert_allclose(reservoir.run(INPUTS[:1, 0]), first_states[:1], atol=tolerance)
    with pytest.raises(labrc.InputError, match="closed"):
        reservoir.run(INPUTS)


@pytest.mark.parametrize(("mask", "levels"), [("binary", [-1, 1]), ("5-level", [-1, -0.5, 0, 0.5, 1])])
def test_mask_discrete_type_has_expected_levels(mask, levels):
    assert np.unique(labrc.open_reservoir("ideal", mask=mask).mask(3)).tolist() == levels


def test_run_mask_array_sets_node_count_and_is_used_unchanged():
    mask = np.arange(12.0).reshape(4, 3)
    reservoir = labrc.open_reservoir("ideal", mask=mask, mode="elm", gamma=0.1, phi="pi/4")
    expected = 0.9 * np.sin(0.1 * (INPUTS @ mask[:, :2].T + mask[:, 2]) + np.pi / 4) ** 2
    np.testing.assert_allclose(reservoir.run(INPUTS), expected)
    with pytest.raises(labrc.InputError, match=r"\(4, 3\).*\(4, 2\)"):
        reservoir.run(INPUTS[:, 0])


def test_drive_many_input_columns_equals_matrix_product():
    inputs = np.random.default_rng(1).normal(size=(300, 40))
    reservoir = labrc.open_reservoir("ideal", bias_scale=2)
    expected = 0.3 * np.column_stack([inputs, np.full(300, 2)]) @ reservoir.mask(40).T
    np.testing.assert_allclose(reservoir.drive(inputs), expected)


def test_run_same_seed_gives_same_mask_and_noise():
    def run_with_seed(seed):
        return labrc.open_reservoir("ideal", seed=seed, snr_db=20).run(INPUTS)

    assert np.array_equal(run_with_seed(1), run_with_seed(1)) and not np.allclose(run_with_seed(1), run_with_seed(2))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([], "empty"),
        ([1, np.nan], "row 1"),
        (["a"], "real numbers"),
        ([1j], "real numbers"),
        (np.zeros((2, 2, 2)), "shaped"),
        (np.broadcast_to(0.0, 10**8), "limit"),
    ],
)
def test_run_invalid_inputs_raises_input_error(inputs, message):
    with pytest.raises(labrc.InputError, match=message):
        labrc.open_reservoir("ideal").run(inputs)


def test_configure_invalid_change_keeps_all_settings():
    reservoir = labrc.open_reservoir("ideal", kappa=0.5)
    initial_states = reservoir.run(INPUTS)
    with pytest.raises(labrc.InputError):
        reservoir.configure(kappa=0.7, theta=1.0)
    np.testing.assert_array_equal(reservoir.run(INPUTS), initial_states)
    reservoir.configure(gamma=0.1)
    expected = labrc.open_reservoir("ideal", kappa=0.5, gamma=0.1).run(INPUTS)
    np.testing.assert_array_equal(reservoir.run(INPUTS), expected)
