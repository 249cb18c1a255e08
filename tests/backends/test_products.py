import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rkhs_langevin.backends.cpu.products import multiply, pack


@given(st.integers(1, 15), st.integers(1, 1100), st.integers(1, 140))
def test_packed_products_equal_numpys(chains, depth, columns):
    rng = np.random.default_rng(depth)
    left, right = rng.standard_normal((chains, depth)), rng.standard_normal((depth, columns))
    np.testing.assert_allclose(multiply(left, pack(right, float), columns), left @ right, atol=1e-11)
