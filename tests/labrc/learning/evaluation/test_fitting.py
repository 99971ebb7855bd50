import labrc


def test_default_ridge_with_as_many_rows_as_nodes_generalizes():
    default_run, pseudo_inverse_run = (
        labrc.run_task("channel", "ideal", train=250, snr_db=40, **options) for options in ({}, {"ridge": 0})
    )
    assert default_run.score < 0.02 and pseudo_inverse_run.score > 0.2
