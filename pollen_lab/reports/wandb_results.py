"""Sends a folder's tables and figures to a W&B run."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from pytorch_lightning.loggers import WandbLogger


def log_results(
    logger: WandbLogger, summary: Mapping[str, Any], tables: Iterable[Path], pictures: Mapping[str, Path]
) -> None:
    import wandb

    logger.experiment.log(
        {table.stem: wandb.Table(dataframe=pd.read_csv(table)) for table in tables}
        | {re.sub(r"[^\w.-]+", "_", name): wandb.Image(str(picture)) for name, picture in pictures.items()}
    )
    logger.experiment.summary.update(dict(summary))
