"""The paper command."""

from pathlib import Path

import pandas as pd
import pytest


@pytest.mark.long
def test_paper_quick_without_data_writes_claims_and_figures(cli):
    exit_code, output = cli("paper", "--quick", "--out", "paper")
    assert exit_code == 0 and "ramhiser/datamicroarray" in output and "[simulated]" in output
    claims = pd.read_csv("paper/claims.csv")
    assert claims[claims.verdict == "no data"].figure.tolist() == [6, 6]
    # Averaging 10 repeats gains 10 dB, not the paper's 16 dB, so the bench cannot match both of the paper's capacities.
    bench_claims = claims[claims.claim.str.contains("on the bench|Gain from ten")]
    single_shot_snr_db, averaged_snr_db, gain_db = (
        float(reported_value.split()[0]) for reported_value in bench_claims.ours
    )
    assert 5.8 < single_shot_snr_db < averaged_snr_db < 10 and gain_db == pytest.approx(10, abs=1)
    assert bench_claims.verdict.iloc[-1] == "DISAGREES"
    other_claims = claims.drop(bench_claims.index).query("verdict != 'no data'")
    assert len(other_claims) == 21 and other_claims[other_claims.verdict != "agrees"].claim.tolist() == []
    file_names = {path.name for path in Path("paper").iterdir()}
    assert file_names == {
        "claims.csv",
        *(f"fig{figure_number}.{suffix}" for figure_number in "345" for suffix in ("csv", "pdf", "png")),
    }
