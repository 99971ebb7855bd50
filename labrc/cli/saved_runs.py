"""The commands `labrc analyze`, `report` and `apply`, which operate on saved runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from labrc.cli.console import print_result
from labrc.cli.options import JsonFlag, add_declared_options
from labrc.cli.parsed_options import ParsedOptions
from labrc.cli.run import print_run

if TYPE_CHECKING:
    from labrc.experiment.model import Model

RunPath = Annotated[Path, typer.Argument(metavar="RUN", help="A run file.")]


@add_declared_options("analysis")
def analyze_run(
    path: RunPath,
    options: ParsedOptions,
    estimator: Annotated[str | None, typer.Option(help="The slot estimator: filter (default), mean or last.")] = None,
    shift: Annotated[float, typer.Option(help="Shift every slot by this fraction of a node.")] = 0.0,
    repeats: Annotated[int | None, typer.Option(help="The number of repeats to use, from the first.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Redo demultiplexing and the readout from a run's raw codes. Changes no file."""
    from dataclasses import replace

    from labrc.api.runs import analyze

    run = analyze(path, estimator=estimator, shift=shift, repeats=repeats, **options)
    print_run(replace(run, path=None), as_json)


def write_report(
    path: RunPath, out: Annotated[Path | None, typer.Option(help="The HTML file. Default: beside the run file.")] = None
) -> None:
    """Write a self-contained HTML report of a run, update a sweep's table and figure, or show a tuning's scores."""
    from labrc.core.files import reserve_outputs, write_text
    from labrc.plots.report import render_report
    from labrc.storage.run_file import load_run

    if path.is_dir() and not out:
        _report_study(path)
        return
    run = load_run(path)
    out = out or path.with_suffix(".html")
    with reserve_outputs(out):
        write_text(out, render_report(run))
    print(f"saved {out}")


def _report_study(directory: Path) -> None:
    from labrc.cli.studies import print_tuning_scores
    from labrc.storage.journal import read_journal
    from labrc.studies.tuning.result import load_tuning

    request, _ = read_journal(directory)
    if "grid" in request:
        _report_sweep(directory)
    else:
        print_tuning_scores(load_tuning(directory), request["rig"])


def _report_sweep(directory: Path) -> None:
    from labrc.api.studies import save_sweep_results
    from labrc.studies.sweep.result import load_sweep

    sweep = load_sweep(directory)
    save_sweep_results(sweep, directory)
    saved_note = f"; saved {directory / 'results.csv'} and {directory / 'sweep.png'}" if sweep.rows else ""
    print(f"{len(sweep.rows)} rows so far{saved_note}")


@add_declared_options("new data")
def apply_model(
    options: ParsedOptions,
    model: Annotated[Path, typer.Argument(help="A model file, or a run file.")],
    data: Annotated[Path, typer.Option(help="New data, with the columns that the model was trained on.")],
    rig: Annotated[str | None, typer.Option(help="Default: the model's rig file, if you have opened it.")] = None,
    out: Annotated[Path | None, typer.Option(help="The predictions, as CSV. Default: a new file in ./runs.")] = None,
) -> None:
    """Apply a trained model to new data: one prediction for each row or sequence."""
    from labrc.core.files import make_unique_path, reserve_outputs
    from labrc.experiment.model import load_model
    from labrc.storage.csv_writer import write_csv

    trained_model = load_model(model)
    out = out or make_unique_path("predictions", ".csv")
    with reserve_outputs(out):
        predictions = trained_model.predict_with_keys(data, rig, options)
        predicted_values = predictions.values.reshape(len(predictions.values), -1)
        cell_rows = [
            [None if cell != cell or cell == "" else cell for cell in row] for row in predicted_values.tolist()
        ]
        header = [*predictions.keys, *_get_prediction_headers(trained_model, predicted_values.shape[1])]
        write_csv(
            out, header, ([*keys, *row] for *keys, row in zip(*predictions.keys.values(), cell_rows, strict=True))
        )
    message = f"saved {sum(row[0] is not None for row in cell_rows)} predictions in {out}"
    if trained_model.washout:
        message += f"; the oldest {trained_model.washout} rows only fill the reservoir's memory and are empty"
    print_result(message, trained_model.simulated)
    for remark in predictions.remarks:
        print(f"  {remark}")


def _get_prediction_headers(model: "Model", target_count: int) -> list[str]:
    default_names = ["class"] if model.schema.classes else [f"target {index + 1}" for index in range(target_count)]
    targets = model.schema.targets or default_names
    horizon_suffix = f" {model.horizon} row(s) later" if model.horizon else ""
    return [f"predicted {target}{horizon_suffix}" for target in targets]
