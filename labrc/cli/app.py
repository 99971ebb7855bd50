"""The entry point of the command line, which also converts expected errors into messages."""

import atexit
import gc
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from labrc.cli import calibrate, panel, paper, recordings, results, rig_commands, run, saved_runs, sim, studies, sweep
from labrc.cli.options import Command

_GC_THRESHOLD = 100_000  # the default threshold makes importing the libraries 20 % slower
_COMMANDS: dict[str, Callable[..., None]] = {
    "run": run.execute_run,
    "init": rig_commands.write_rig_template,
    "doctor": rig_commands.diagnose_rig,
    "calibrate": calibrate.calibrate_rig,
    "off": rig_commands.turn_outputs_off,
    "panel": panel.open_panel,
    "sweep": sweep.execute_sweep,
    "tune": studies.execute_tuning,
    "characterize": studies.characterize_reservoir,
    "compare": studies.compare_reservoirs,
    "list": results.list_saved_results,
    "trace": results.print_provenance,
    "plot": results.plot_result,
    "analyze": saved_runs.analyze_run,
    "report": saved_runs.write_report,
    "apply": saved_runs.apply_model,
    "drive": recordings.export_drive,
    "demux": recordings.demultiplex_recording,
    "paper": paper.reproduce_figures,
}

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for name, command in _COMMANDS.items():
    app.command(name, cls=Command)(command)
app.add_typer(sim.app, name="sim")


def _show_version(is_requested: bool) -> None:
    if is_requested:
        import labrc

        print(f"labrc {labrc.__version__}")
        raise typer.Exit


@app.callback()
def _apply_global_options(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
    log: Annotated[
        Path | None, typer.Option(help="Append a timestamped log of instrument traffic to this file.")
    ] = None,
) -> None:
    """Run an optoelectronic reservoir computer on a lab bench, or on a simulated one."""
    if log:
        from labrc.cli.log_file import log_to_file
        from labrc.core.errors import StorageError

        try:
            context.with_resource(log_to_file(log))
        except (StorageError, OSError) as error:
            if context.invoked_subcommand != "off":
                raise
            warnings.warn(f"{error}. Turning the outputs off without a log", stacklevel=1)


def main() -> None:
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)  # skip the garbage collection of every imported object at exit
    for stream in (sys.stdout, sys.stderr):  # on Windows, a redirected stream's default encoding has no Greek letters
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    warnings.formatwarning = lambda message, *args, **kwargs: f"warning: {message}\n"
    try:
        app(prog_name="labrc")
    except Exception as error:
        from labrc_drivers import LabrcError

        if not isinstance(error, LabrcError | OSError | MemoryError):
            raise
        sys.exit("\n".join([f"error: {str(error) or 'out of memory'}", *getattr(error, "__notes__", ())]))
