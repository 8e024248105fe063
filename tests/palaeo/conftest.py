import logging

import pytest


@pytest.fixture
def told(caplog, monkeypatch):
    """What the package logs, whether or not the command line has taken its logger over."""
    monkeypatch.setattr(logging.getLogger("pollen_lab"), "handlers", [caplog.handler])
    caplog.set_level(logging.INFO, "pollen_lab")
    return caplog
