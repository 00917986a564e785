"""An eigendecomposition in single precision that lets other threads run.

NumPy's converts to double precision, and SciPy's holds the interpreter's lock.
"""

import numpy as np

from reggnn.compiled import kernel


@kernel
def eigh(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues of a symmetric matrix, rising, and its eigenvectors."""
    return np.linalg.eigh(matrix)
