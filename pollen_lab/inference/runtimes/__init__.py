"""Converted models and the libraries that run them. Only `conversion` needs torch."""

import os
import sys

# These libraries report their use over the network, some as soon as they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
# Its older releases know no such switch. Without the package, OpenVINO and NNCF use their own silent stubs.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
