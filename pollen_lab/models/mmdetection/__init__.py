"""Detectors from mmdetection. Importing this package makes mmdetection importable without mmcv's compiled part."""

import warnings
from importlib.util import find_spec

from pollen_lab.core.errors import UserError
from pollen_lab.models.mmdetection.operators import stand_in_for_compiled_operators

for _package in ("mmengine", "mmcv", "mmdet"):
    if find_spec(_package) is None:
        raise UserError(f'This model needs {_package}. Install it with: pip install -e ".[mmdet]"')
stand_in_for_compiled_operators()

# mmdetection calls torch in old ways, which a user can do nothing about.
warnings.filterwarnings("ignore", category=FutureWarning, module="mmdet|mmengine|mmcv")
warnings.filterwarnings("ignore", "torch.meshgrid: in an upcoming release")
