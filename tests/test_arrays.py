import subprocess
import sys

import numpy as np
import pytest

from optiforge.arrays import setting_index


@pytest.mark.parametrize("levels", [2, 1000])
def test_settings_of_a_long_table_are_numbered_in_sorted_order(levels):
    rng = np.random.default_rng(0)
    X = rng.integers(levels, size=(500, 6))[rng.integers(500, size=5000)].astype(float)
    assert (setting_index(X) == np.unique(X[:, ::-1], axis=0, return_inverse=True)[1]).all()


def test_one_thread_reaches_a_library_that_is_loaded_after_its_first_use():
    script = """
from threadpoolctl import threadpool_info, threadpool_limits
from optiforge.arrays import one_thread
with one_thread():
    pass
import scipy.linalg
with threadpool_limits(2), one_thread():
    assert {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"} <= {1}
"""
    subprocess.run([sys.executable, "-c", script], check=True)
