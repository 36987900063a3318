import os
import tempfile
from pathlib import Path

import pytest

from batches import Project

NOBODY = 65534


@pytest.fixture
def project():
    """Its commands run as a user without rights, in a folder whose name needs quoting."""
    with tempfile.TemporaryDirectory(prefix="it's 100%j $(here) ") as name:
        os.chown(name, NOBODY, NOBODY)
        harsh = {"CARLAD_STANDIN_CATALOGUE": "exact", "CARLAD_STANDIN_SUBSCRIBE_DELAY": "0.01"}
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        made = Project(Path(name), {**user, "env": {**os.environ, **harsh}})
        yield made
        print(made.report())
        made.batch("cancel")
