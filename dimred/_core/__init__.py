"""What every method is built on: input handling, status, results, the blocked loop and the iteration driver."""

from dimred._core.blocks import block_size, map_blocks, redo_rows, require_memory, scan_blocks, sum_blocks
from dimred._core.driver import Solver, iterate
from dimred._core.faults import Fault, Faults, checked, fault, inherited, non_finite, overflow, weight_faults
from dimred._core.implicit import conjugate_gradients, implicit, solve_definite, solve_elementwise, with_derivative_of
from dimred._core.inputs import (
    Names,
    as_array,
    as_count,
    as_data,
    as_new_rows,
    as_option,
    as_rows,
    as_weights,
    column_names,
    one_of,
)
from dimred._core.labels import Classes, as_known_labels, as_labels, label_fault
from dimred._core.numerics import UNCHECKED, add_up, batch_max, eps, is_concrete, matmul, safe_divide, safe_sqrt, take
from dimred._core.results import Record, Result, static
from dimred._core.status import DimredWarning, Status

__all__ = [
    "UNCHECKED",
    "Classes",
    "DimredWarning",
    "Fault",
    "Faults",
    "Names",
    "Record",
    "Result",
    "Solver",
    "Status",
    "add_up",
    "as_array",
    "as_count",
    "as_data",
    "as_known_labels",
    "as_labels",
    "as_new_rows",
    "as_option",
    "as_rows",
    "as_weights",
    "batch_max",
    "block_size",
    "checked",
    "column_names",
    "conjugate_gradients",
    "eps",
    "fault",
    "implicit",
    "inherited",
    "is_concrete",
    "iterate",
    "label_fault",
    "map_blocks",
    "matmul",
    "non_finite",
    "one_of",
    "overflow",
    "redo_rows",
    "require_memory",
    "safe_divide",
    "safe_sqrt",
    "scan_blocks",
    "solve_definite",
    "solve_elementwise",
    "static",
    "sum_blocks",
    "take",
    "weight_faults",
    "with_derivative_of",
]
