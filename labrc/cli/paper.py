"""The command `labrc paper`."""

from pathlib import Path
from typing import Annotated

import typer

from labrc.cli.console import display_progress, print_result, print_table


def reproduce_figures(
    out: Annotated[Path | None, typer.Option(help="A new directory. Default: one in ./runs.")] = None,
    rig: Annotated[str, typer.Option(help="For the experimental points: a rig file, or virtual.")] = "virtual",
    data_dir: Annotated[Path | None, typer.Option(help="The directory of the microarray files for Fig. 6.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Fewer runs and nodes, in under a minute.")] = False,
) -> None:
    """Redraw the paper's figures 3 to 6, and check its claims."""
    from labrc.core.files import make_unique_path
    from labrc.paper.claims import Claim
    from labrc.paper.reproduce import reproduce_paper

    out = out or make_unique_path("paper", "")
    with display_progress() as progress:
        paper_result = reproduce_paper(out, rig, data_dir, quick, progress)
    print_table(Claim._fields, paper_result.claims)
    for remark in paper_result.remarks:
        print(remark)
    if quick:
        print("--quick uses too few runs and nodes to test the paper's claims")
    print_result(f"saved figures, numbers and claims in {out}", paper_result.simulated)
