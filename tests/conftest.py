import os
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
