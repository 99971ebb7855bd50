"""A self-contained HTML report of a run."""

import base64
import io
from collections.abc import Mapping
from html import escape
from statistics import fmean
from typing import Any

from matplotlib.figure import Figure

from labrc.core.training_record import omit_training_record
from labrc.learning.evaluation.sample_size import count_validation_trials
from labrc.learning.metrics import METRICS
from labrc.plots.layout import Panel, move_legend_above_axes
from labrc.plots.summary import build_run_layout
from labrc.storage.run import Run

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c1c1c; background: #fff }
body { max-width: 1100px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.35em; overflow-wrap: anywhere } h2 { font-size: 1.05em; margin: 1.6em 0 .4em }
.simulated { background: #fff3cd; padding: .5em .8em; border-radius: 4px }
.grid { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 440px), 1fr)); gap: 0 2em }
img { width: 100% } table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .15em .6em .15em 0; border-top: 1px solid #e4e4e4 }
th { font-weight: normal; color: #555; width: 42% } td { overflow-wrap: anywhere }
"""


def render_report(run: Run) -> str:
    """Return the HTML report of `run`. All text from a user or a file is escaped."""
    title = escape(run.headline())
    simulation_notice = '<p class="simulated">Simulated: no real instrument took part.</p>' if run.simulated else ""
    remarks_html = "".join(f"<li>{escape(remark)}" for remark in run.remarks())
    run_metadata: dict[str, object] = {
        "file": run.path,
        "created": run.created,
        "labrc": run.labrc_version,
        "inputs": len(run.inputs),
    }
    run_metadata |= {"notes": run.notes or None, "tags": list(run.tags)}
    calibration = run.calibration or {}
    omitted_keys = ("identities", "view_v", "responses", "probe", *calibration.get("unmeasured", ()))
    tables: dict[str, Mapping[str, object]] = {
        "Result": _format_scores(run) | run.training | {"ridge used": run.summary()["ridge"]} | run_metadata,
        "Reservoir": omit_training_record(run.settings) | {"θ (s)": run.provenance.get("theta_s")},
        "Activity": run.activity,
        "Task": run.task_options,
        "Instruments": run.instruments,
        "Calibration": {name: value for name, value in calibration.items() if name not in omitted_keys},
        "Records": _summarize_records(run),
    }
    images_html = "".join(map(_render_panel, build_run_layout(run).panels))
    sections_html = "".join(_render_table(name, rows) for name, rows in tables.items() if rows)
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f"<title>{title}</title><style>{_STYLE}</style><h1>{title}</h1>{simulation_notice}<ul>{remarks_html}</ul>"
        f'<div class="grid">{images_html}</div><div class="grid">{sections_html}</div></html>'
    )


def _format_scores(run: Run) -> dict[str, object]:
    """Return the scores of `run`, with each error-free rate as the text of its 95 % bound."""
    metric = METRICS[run.problem.metric]
    scores = {"test score": run.score, "validation score": run.result.validation_score, "linear baseline": run.baseline}
    formatted_scores: dict[str, object] = dict(scores)
    for name, score in scores.items():
        if score is not None and metric.is_error_free(score):
            is_validation = name == "validation score"
            trial_count = count_validation_trials(run.problem) if is_validation else run.independent_trials
            formatted_scores[name] = metric.format_score(score, trial_count)
    return formatted_scores


def _summarize_records(run: Run) -> dict[str, float]:
    record_metrics = [
        (
            record.alignment_quality,
            abs(record.phase_error_rad),
            abs(record.kappa_error),
            record.meters | record.setpoints,
        )
        for record in run.takes()
    ]
    if not record_metrics:
        return {}
    quality_metrics, phases, kappas, meter_readings = zip(*record_metrics, strict=True)
    rows = {"records": len(record_metrics), "worst alignment quality": min(quality_metrics)}
    if "kappa" in run.settings:
        rows |= {"worst φ error (rad)": max(phases), "worst relative κ error": max(kappas)}
    for name in sorted(set().union(*meter_readings)):
        rows[f"mean {name}"] = fmean(readings[name] for readings in meter_readings if name in readings)
    return rows


def _render_panel(panel: Panel) -> str:
    figure = Figure(figsize=(5.4, 3.6), layout="constrained")
    png_buffer = io.BytesIO()
    axes = figure.subplots()
    panel(axes)
    move_legend_above_axes(axes, figure.get_figwidth())
    figure.savefig(png_buffer, format="png", dpi=130)
    png_base64 = base64.b64encode(png_buffer.getvalue()).decode()
    return f'<img alt="{escape(axes.get_title())}" src="data:image/png;base64,{png_base64}">'


def _render_table(name: str, rows: Mapping[str, object]) -> str:
    cells = (
        f"<tr><th>{escape(key)}<td>{escape(_format_value(value))}"
        for key, value in rows.items()
        if value not in (None, [])
    )
    return f"<section><h2>{name}</h2><table>{''.join(cells)}</table></section>"


def _format_value(value: Any) -> str:
    # a calibration's (value, standard error) pair
    if isinstance(value, list) and [type(item) for item in value] == [float, float]:
        return f"{value[0]:.6g} ± {value[1]:.2g}"
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return f"{value:.6g}" if isinstance(value, float) else str(value)
