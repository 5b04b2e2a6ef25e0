"""The flags that a result's `status` can hold."""

import enum


class Status(enum.IntFlag):
    """What went wrong in a call, or is worth knowing about it. Read a mask with `Status(int(fit.status))`.

    Invalid input raises `ValueError` in an eager call; under a trace it sets its flag and makes the outputs NaN.
    A doubtful result warns in an eager call. Advisory flags are silent and leave `ok` true.
    """

    OK = 0

    NON_FINITE = 1 << 0
    """Invalid: an argument holds NaN or infinity, or values whose squares overflow."""
    INVALID_WEIGHTS = 1 << 1
    """Invalid: a weight is negative, or all are zero."""
    INVALID_LABELS = 1 << 2
    """Invalid: a label lies outside `[0, n_classes)`."""
    INVALID_OPTION = 1 << 3
    """Invalid: a continuous option lies outside its range."""
    INVALID_GRAPH = 1 << 4
    """Invalid: a distance or affinity is negative or undefined, or a neighbour does not exist."""
    NOT_SYMMETRIC = 1 << 5
    """Invalid: a matrix that must be symmetric is not."""
    NOT_POSITIVE_DEFINITE = 1 << 6
    """Invalid: a matrix that must be positive definite is singular or indefinite."""

    NOT_CONVERGED = 1 << 16
    """Doubtful: an iteration stopped before it reached its tolerance."""
    NO_VARIANCE = 1 << 17
    """Doubtful: all rows are the same."""
    CLASSES_OVERLAP = 1 << 18
    """Doubtful: within their uncertainty, two classes could have the same mean."""
    DISCONNECTED = 1 << 19
    """Doubtful: the graph has more connected components than the fit can make use of."""
    EMPTY_CLUSTERS = 1 << 20
    """Doubtful: fewer clusters have rows than were asked for."""

    TIED_CUT = 1 << 24
    """Advisory: the last eigenvalue kept ties with the first one dropped, so the subspace is not unique."""
    RANK_DEFICIENT = 1 << 25
    """Advisory: some components have no variance."""
    PERPLEXITY_MISSED = 1 << 26
    """Advisory: some rows have too many tied neighbours, or too few neighbours, to reach the perplexity."""
    APPROXIMATE = 1 << 27
    """Advisory: the result rests on approximate neighbours, or on landmarks."""


INVALID = (1 << 16) - 1
NOT_OK = (1 << 24) - 1


class DimredWarning(UserWarning):
    """A result was returned, but should not be trusted as it is."""
