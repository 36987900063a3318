"""Fixtures of every pytest suite. `support` has the same things for other settings."""

import os
from pathlib import Path

import pytest

import support


@pytest.fixture
def daemon():
    with support.daemon() as started:
        yield started


@pytest.fixture
def standin():
    with support.standin() as started:
        yield started


@pytest.fixture
def real_recordings():
    """The folder of recordings that real CARLA servers wrote."""
    if not os.getenv("CARLAD_REAL_RECORDINGS"):
        pytest.skip("needs CARLAD_REAL_RECORDINGS")
    return Path(os.environ["CARLAD_REAL_RECORDINGS"]).resolve()
