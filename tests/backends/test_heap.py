import platform

import pytest
from helpers import python

SCRIPT = """
import resource, helpers, rkhs_langevin as rl
def faults_after(draws):
    rl.sample(helpers.regression(modes=64), 40.0, chains=2000, warmup=0, draws=1, thin=draws)
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt
before = faults_after(1)
print(faults_after(100) - before)
"""
PAGES_IN_A_STATE = 2000 * 64 * 8 / 4096


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators have other rules")
def test_a_new_process_does_not_fault_its_temporaries_in_at_every_move():
    assert int(python("-c", SCRIPT).stdout) < 100 * PAGES_IN_A_STATE
