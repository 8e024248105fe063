import json
import os
import struct
from pathlib import Path

import pytest

from pollen_lab.cli.main import main


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POLLEN_LAB_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("POLLEN_LAB_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("POLLEN_LAB_DATA names no folder")
    return Path(folder)


@pytest.fixture(scope="session")
def cli():
    """Runs a command in this process and returns its exit status."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code

    return run


@pytest.fixture(scope="session")
def tiny_slides(tmp_path_factory):
    """Twelve small synthetic fields, with train, val and test splits."""
    from pollen_lab.datasets.synthetic import write_slides

    folder = tmp_path_factory.mktemp("tiny") / "slides"
    write_slides(folder, fields=12, size=256, um_per_px=1.0, seed=0)
    return folder


@pytest.fixture(scope="session")
def quick(tiny_slides):
    """Overrides for a run of a second or two."""
    schedule = ["schedule.max_steps=2", "schedule.batch_size=4", "schedule.window=64"]
    return [f"data.root={tiny_slides}", "data.scale=0.5", *schedule, "logger=none", "trainer.accelerator=cpu"]


@pytest.fixture(scope="session")
def few_fields(tmp_path_factory):
    """Four synthetic fields of three taxa that are both the training and the validation split."""
    import numpy as np
    from PIL import Image

    from pollen_lab.datasets.synthetic import TAXA, draw_field

    root, taxa = tmp_path_factory.mktemp("few"), ["Asteraceae", "Elaeagnaceae", "Apiaceae"]
    for split in ("train", "val"):
        (root / split).mkdir()
        for number in range(4):
            field = draw_field(np.random.default_rng(number), taxa, 128, 128, 1.0)
            Image.fromarray(field.planes[0]).save(root / split / f"{number}.png")
            boxes = np.hstack([field.grains.centres, field.grains.sizes]) / 128
            labels = [taxa.index(TAXA[label]) for label in field.grains.labels]
            np.savetxt(root / split / f"{number}.txt", np.column_stack([labels, boxes]), fmt="%g")
    (root / "classes.txt").write_text("\n".join(taxa))
    return root


@pytest.fixture(scope="session")
def fitted_run(tmp_path_factory, cli, few_fields):
    """A YOLO11n that has learned `few_fields` by heart, logged to W&B offline."""
    run = tmp_path_factory.mktemp("fitted") / "my run=1 é"
    schedule = ["schedule.max_steps=120", "schedule.batch_size=4", "schedule.window=128", "schedule.validations=4"]
    overrides = ["model=yolo11n", "aug=none", "data.scale=1", "data.um_per_px=1", *schedule]
    assert cli("train", f"data.root={few_fields}", *overrides, f"run_dir={run}") == 0
    return run


@pytest.fixture(scope="session")
def wandb_log():
    """Reads an offline W&B run back: its run record, and each logged key with its last value."""

    def read(folder):
        from wandb.proto import wandb_internal_pb2

        (file,) = folder.glob("wandb/offline-run-*/*.wandb")
        run, logged = None, {}
        for payload in leveldb_records(file.read_bytes()):
            record = wandb_internal_pb2.Record.FromString(payload)
            run = record.run if record.HasField("run") else run
            logged |= {
                item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in record.history.item
            }
        return run, logged, file.parent / "files"

    return read


def leveldb_records(data, block=32768, header=7):
    position, pieces = header, b""
    while position + header <= len(data):
        if (left := block - position % block) < header:
            position += left
            continue
        _, length, kind = struct.unpack_from("<IHB", data, position)
        pieces += data[position + header : position + header + length]
        position += header + length
        if kind in (1, 4):  # a whole record, or the last piece of one
            yield pieces
            pieces = b""
