import itertools
from contextlib import closing

import pytest
from harness import Processes
from stack import Stack

# A killed node lingers in its domain, so each stack gets a new one.
DOMAINS = itertools.cycle(range(30, 100))


@pytest.fixture
def processes(tmp_path):
    with Processes(tmp_path) as processes:
        yield processes


@pytest.fixture
def new_stack(processes):
    return lambda domain=None: processes.enter_context(
        closing(Stack(next(DOMAINS) if domain is None else domain))
    )


@pytest.fixture
def stack(new_stack):
    return new_stack()
