"""The commands that read a run file."""

import json
from pathlib import Path

import pytest

import labrc
from labrc.tasks.generators import generate_mackey_glass


@pytest.mark.long
def test_analyze_and_report_with_run_file_reproduce_score_and_escape_html(cli):
    Path("a&b.csv").write_text("<script>x\n" + "\n".join(map(str, generate_mackey_glass(900))))
    run = labrc.run_task("predict", data="a&b.csv", columns="<script>x", repeats=2, nodes=80, out="run.h5")
    original_bytes = Path("run.h5").read_bytes()
    assert json.loads(cli("analyze", "run.h5", "--json")[1])["score"] == run.score
    degraded_scores = [
        labrc.analyze("run.h5", **options).score for options in ({"estimator": "last"}, {"repeats": 1}, {"ridge": 10})
    ]
    assert min(degraded_scores) > run.score and Path("run.h5").read_bytes() == original_bytes
    assert cli("report", "run.h5")[0] == 0
    report_html = Path("run.html").read_text("utf-8")
    assert report_html.count("data:image/png") == 4 and "Simulated" in report_html and "DHO814" in report_html
    assert "<script" not in report_html and "a&amp;b.csv" in report_html and "href=" not in report_html
