"""The command `labrc sim serve`."""

import contextlib
import time
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Run the virtual bench as a standalone server.", no_args_is_help=True, rich_markup_mode=None)


@app.command("serve")
def serve_bench(
    rig_out: Annotated[Path, typer.Option(help="The rig file to write once the instruments are listening.")],
    bench: Annotated[Path | None, typer.Option(help="A bench file with the simulator's true parameters.")] = None,
) -> None:
    """Serve emulated instruments on free loopback ports, in real time, until Ctrl-C."""
    from labrc.backends.settings import load_bench
    from labrc.core.files import refuse_existing, write_text
    from labrc_drivers import InputError
    from labrc_sim import Bench, VirtualBench, WallClock
    from labrc_sim.bench.virtual_bench import RIG_FILE_HEADING

    # Replace only a file that an earlier server wrote, never the file of a real rig.
    if not (rig_out.is_file() and rig_out.read_bytes().startswith(RIG_FILE_HEADING.encode())):
        refuse_existing(rig_out)
    bench_config = load_bench(bench or Bench())
    if "ni" in bench_config.instruments.model_dump().values():
        raise InputError(
            "an emulated NI card exists only in one process and cannot be served: use --rig virtual --bench"
        )
    with VirtualBench(bench_config, WallClock()) as simulator, contextlib.suppress(KeyboardInterrupt):
        write_text(rig_out, simulator.format_rig_toml())
        for role, server in simulator.servers.items():
            print(f"{role:<10} {server.device.driver:<12} {server.address}")
        print(f"Simulated bench ready: use --rig {rig_out}. Ctrl-C stops it.", flush=True)
        while True:
            time.sleep(1)
