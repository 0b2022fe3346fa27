"""Our functions behind scikit-learn's, for programs that are not edited. See docs/accelerate.md.

``_switch`` turns it on and off. Once a library is imported (``_imports``), ``_functions`` patches
scikit-learn's metrics and ``_workers`` patches joblib. ``_rules`` says which calls stay with scikit-learn,
and ``_tally`` counts both sorts.

Importing this package loads neither those libraries nor NumPy, since a script may have to set them up first.
"""

from fastmetrics.acceleration._switch import Acceleration, accelerate_sklearn

__all__ = ["Acceleration", "accelerate_sklearn"]
