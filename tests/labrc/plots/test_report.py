import labrc
from labrc.plots.report import _format_scores


def test_report_no_errors_shows_bound(classify_options):
    assert _format_scores(labrc.run_task("classify", "ideal", **classify_options))["test score"].startswith("> 0.9")
