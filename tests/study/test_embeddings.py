import numpy as np
import pandas as pd
import pytest

from reggnn.cohort import Cohort
from reggnn.study.design.embeddings import SHARED_BYTES, Embeddings


@pytest.mark.parametrize(
    ("shared", "expected"), [(True, [True, True, False, False]), (False, [False] * 4)]
)
def test_what_targets_share_is_bounded_in_all(shared, expected):
    cohort = Cohort(np.tile(np.eye(4), (3, 1, 1)), pd.DataFrame(index=range(3)))
    embeddings = Embeddings(cohort, shared=shared)

    def ask(key):
        return embeddings.for_all_targets(key, object, size=0.4 * SHARED_BYTES)

    assert [ask(key) is ask(key) for key in "abcd"] == expected
