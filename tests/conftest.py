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


def outside_data(variable):
    if not os.getenv(variable):
        pytest.skip(f"needs {variable}")
    return Path(os.environ[variable]).resolve()


@pytest.fixture
def real_recordings():
    """The folder of recordings that real CARLA servers wrote."""
    return outside_data("CARLAD_REAL_RECORDINGS")


@pytest.fixture
def real_maps():
    """The folder of the OpenDRIVE files of CARLA's towns."""
    return outside_data("CARLAD_REAL_MAPS")
