"""Hydra takes sweepers only from this package, and imports it in every application, so the work is done elsewhere."""

from typing import Any

from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper


class PollenLabSweeper(Sweeper):
    config: Any

    def __init__(self, params: dict[str, str] | None) -> None:
        self.params = params or {}

    def setup(self, *, hydra_context: Any, task_function: Any, config: Any) -> None:
        self.hydra_context, self.config = hydra_context, config
        self.launcher = Plugins.instance().instantiate_launcher(
            hydra_context=hydra_context, task_function=task_function, config=config
        )

    def sweep(self, arguments: list[str]) -> None:
        from pollen_lab.cli.sweeping import run_sweep

        swept = [f"{key}={values}" for key, values in self.params.items()]
        run_sweep(self.config, self.hydra_context, self.launcher, swept, arguments)
