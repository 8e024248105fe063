"""Prints parameters, FLOPs and latency at 640 px for each model config, with 23 taxa, as a Markdown table.

python scripts/model_costs.py [MODEL ...]
"""

import sys

from pollen_lab.cli.composing import compose, run_settings
from pollen_lab.core.files import shipped_folder
from pollen_lab.evaluation.cost import measure_cost
from pollen_lab.models.building import build_detector, portable_config

TAXA = 23
BUILT_ON_OTHERS = {"mmdet", "tofsi"}


def main(names: list[str]) -> None:
    configs = {file.stem for file in (shipped_folder("conf") / "model").glob("*.yaml")}
    print("| model | parameters | GFLOPs | ms |\n|---|---|---|---|")
    for name in names or sorted(configs - BUILT_ON_OTHERS):
        config = portable_config(run_settings(compose([f"model={name}"])).model)
        cost = measure_cost(build_detector(config, TAXA))
        print(f"| `{name}` | {cost['parameters']:,} | {cost['gflops']:.1f} | {cost['latency_ms']:.0f} |", flush=True)
    print(f"\nTimed on {cost['timed_on']}.")


if __name__ == "__main__":
    main(sys.argv[1:])
