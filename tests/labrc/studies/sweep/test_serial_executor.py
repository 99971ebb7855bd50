import numpy as np
import pytest

import labrc
from labrc_sim import Bench

from support.sweep_options import SMALL_OPTIONS


@pytest.mark.parametrize(("awg_points", "uploads"), [(16_000_000, 1), (1_000_000, 3)])
@pytest.mark.long
def test_sweep_segments_that_fit_together_are_uploaded_once(monkeypatch, awg_points, uploads):
    split_sizes = {"train": 3000, "validation": 500, "test": 500}
    with labrc.open_reservoir("virtual", bench=Bench(awg_points=awg_points)) as reservoir:
        link, upload_sizes = reservoir.rig.awg.link, []
        write_block = link.write_block
        monkeypatch.setattr(
            link,
            "write_block",
            lambda command_header, data: upload_sizes.append(len(data)) or write_block(command_header, data),
        )
        table = labrc.sweep("memory", {"kappa": [0.7, 0.9]}, reservoir, **split_sizes).table
        assert sum(upload_size > 300_000 for upload_size in upload_sizes) == 2 * uploads
        expected = labrc.run_task("memory", reservoir, kappa=0.9, **split_sizes)
    assert table.score[table.kappa == 0.9].item() == pytest.approx(expected.score, rel=0.05)


def test_sweep_over_kappa_uploads_each_seed_once(monkeypatch):
    with labrc.open_reservoir("virtual", nodes=30) as reservoir:
        link, upload_sizes = reservoir.rig.awg.link, []
        write_block = link.write_block
        monkeypatch.setattr(
            link,
            "write_block",
            lambda command_header, data: upload_sizes.append(len(data)) or write_block(command_header, data),
        )
        table = labrc.sweep("memory", {"kappa": [0.5, 0.7, 0.9]}, reservoir, seeds=2, **SMALL_OPTIONS).table
    assert table.score.notna().all() and sum(upload_size > 2 * 600 * 30 for upload_size in upload_sizes) == 2


def test_sweep_on_bench_reuses_upload_ramps_in_order_and_repeats_reference(monkeypatch):
    with labrc.open_reservoir("virtual", nodes=30) as reservoir:
        load, uploads, kappas = reservoir.rig.awg.load, [], []
        monkeypatch.setattr(reservoir.rig.awg, "load", lambda volts, hz: uploads.append(len(volts)) or load(volts, hz))
        grid = {"phi": [0.3, 1.0, 2.0], "kappa": [0.9, 0.5, 0.7, 9.0]}
        sweep_result = labrc.sweep(
            "memory",
            grid,
            reservoir,
            skip_unreachable=True,
            progress=lambda *_: kappas.append(reservoir.steering.point.kappa),
            **SMALL_OPTIONS,
        )
    assert sum(upload_size > 600 * 30 for upload_size in uploads) == 1
    assert kappas[:9] == [0.5] * 3 + [0.7] * 3 + [0.9] * 3
    table = sweep_result.table
    assert table.error.notna().sum() == 3 and table.phase_error_rad.abs().max() < 0.02
    reference_rows = table[table.reference]
    assert len(reference_rows) == 2 and np.allclose(
        reference_rows.score, table.score[reference_rows.point.iloc[0]], rtol=0.15
    )
