import logging
from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(help="A count folder, a measure folder, or raw scans.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1. 0 takes any that is free.")] = 8765,
    browser: Annotated[bool, typer.Option("--open", help="Open the page in the default browser.")] = False,
    export: Annotated[
        Path | None, typer.Option(help="Write what is checked to this new folder as training data, and stop.")
    ] = None,
    earlier: Annotated[
        Path | None, typer.Option("--from", help="Take over the decisions made on another count of these scans.")
    ] = None,
    sizes: Annotated[Path | None, typer.Option(help="A measure folder of this count, to check its outlines.")] = None,
    scans: Annotated[Path | None, typer.Option(help="Where the scans are now, if they have moved.")] = None,
    model: Annotated[Path | None, typer.Option(help="For raw scans: a model that proposes boxes.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="For raw scans: the review's folder. Default: reviews/<their name>.")
    ] = None,
    um_per_px: Annotated[float | None, typer.Option(help="For raw scans. Default: what their files state.")] = None,
) -> None:
    """Check a count in the browser, or label raw scans. The counts follow each decision.

    \b
    Example:
      pollen-lab review counted --port 8765
    """
    from pollen_lab.review.describing import exported
    from pollen_lab.review.opening import open_review
    from pollen_lab.review.server import listen, serve

    opened = open_review(folder, out=out, model=model, um_per_px=um_per_px, scans=scans, sizes=sizes, earlier=earlier)
    if export:
        with opened as desk:
            result = exported(desk, desk.export(export))
        logging.getLogger(__name__).info(
            "%s. To train on them:\n  %s", result["summary"], "\n  ".join(result["commands"])
        )
    else:
        with listen(port) as listener, opened as desk:
            serve(desk, listener, browser)
