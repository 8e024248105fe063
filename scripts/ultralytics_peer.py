"""Ultralytics' side of benchmark_ultralytics.py. It runs in the peer's own environment, and imports nothing of ours."""

import json
import os
import shutil
import sys
import time
from collections import Counter
from pathlib import Path

import torch
from ultralytics import YOLO, settings

SIDE = 320  # better and faster than 640 within this budget
RECIPE = {"batch": 8, "nbs": 8, "flipud": 0.5, "cache": "ram", "warmup_epochs": 1, "close_mosaic": 2}
RECIPE |= {"optimizer": "AdamW", "lr0": 0.002, "channels_last": True, "val": False, "plots": False}
WEIGHTS = {"pytorch": "last.pt", "openvino": "last_openvino_model", "openvino-int8": "last_int8_openvino_model"}
WEIGHTS |= {"openvino-int8-batched": "batched_int8_openvino_model"}
BATCH = 8


def use_all_cores(*_: object) -> None:
    """By itself it leaves one idle."""
    torch.set_num_threads(len(os.sched_getaffinity(0)))


def into(folder: str) -> dict[str, object]:
    return {"project": str(Path(folder).parent), "name": Path(folder).name, "exist_ok": True}


def opened(run: str, runtime: str) -> YOLO:
    model = YOLO(Path(run, "weights", WEIGHTS[runtime]), task="detect")
    if runtime == "pytorch":
        model.add_callback("on_predict_start", use_all_cores)
    else:  # idle torch threads would spin on the cores that OpenVINO needs
        model.add_callback("on_predict_start", lambda _: torch.set_num_threads(1))
    return model


def train(data: str, run: str, minutes: str, seed: str) -> None:
    model = YOLO("yolo11n.yaml")
    model.add_callback("on_train_epoch_start", use_all_cores)
    model.train(data=data, imgsz=SIDE, device="cpu", time=float(minutes) / 60, seed=int(seed), **RECIPE, **into(run))


def throughput(data: str, run: str, side: str, batch: str, steps: str) -> None:
    """Writes the images a second over the last half of the steps, on a GPU. Pauses between epochs don't count."""
    model, last, seconds = YOLO("yolo11n.yaml"), [0.0], []

    def note_step(_: object) -> None:
        seconds.append(time.perf_counter() - last[0])
        last[0] += seconds[-1]
        if len(seconds) == int(steps):
            timed = seconds[len(seconds) // 2 :]
            Path(run, "rate.json").write_text(str(int(batch) * len(timed) / sum(timed)))
            sys.exit()

    model.add_callback("on_train_epoch_start", lambda _: last.__setitem__(0, time.perf_counter()))
    model.add_callback("on_train_batch_end", note_step)
    recipe = RECIPE | {"batch": int(batch), "nbs": int(batch), "save": False}
    model.train(data=data, imgsz=int(side), epochs=1000, **recipe, **into(run))


def export(data: str, run: str) -> None:
    opened(run, "pytorch").export(format="openvino", imgsz=SIDE)
    opened(run, "pytorch").export(format="openvino", imgsz=SIDE, int8=True, data=data)
    batched = YOLO(shutil.copyfile(Path(run, "weights", "last.pt"), Path(run, "weights", "batched.pt")))
    batched.export(format="openvino", imgsz=SIDE, int8=True, data=data, dynamic=True, batch=BATCH)


def validate(data: str, run: str, runtime: str, padded: str, out: str) -> None:
    """Writes predictions.json, with every box that its own metric would rank."""
    shape = {"imgsz": SIDE, "rect": padded == "True"}
    opened(run, runtime).val(data=data, device="cpu", save_json=True, plots=False, **shape, **into(out))


def count(run: str, runtime: str, images: str, out: str) -> None:
    batch = BATCH if runtime.endswith("batched") else 1
    results = opened(run, runtime).predict(images, imgsz=SIDE, batch=batch, stream=True, verbose=False)
    counts = Counter(result.names[label] for result in results for label in result.boxes.cls.int().tolist())
    Path(out).write_text(json.dumps(counts))


if __name__ == "__main__":
    settings.update({"sync": False})
    {job.__name__: job for job in (train, throughput, export, validate, count)}[sys.argv[1]](*sys.argv[2:])
