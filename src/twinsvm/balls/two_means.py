"""Compiled 2-means splitting. A ball is a slice of `order`, an array of row indices.

No branch may depend on rounding, which differs between processors. So squared distances are equal
if they agree to nine digits or to within `distance_tolerance`, the error of the coordinates.
"""

import heapq
import math
from typing import NamedTuple

from twinsvm.utils.arrays import Floats, Ints, Mask
from twinsvm.utils.compilation import jit_allocating, jit_cached, jit_helper

SAMPLE_ROWS = 1024  # 2-means is fitted on about this many rows of a larger ball
MAX_LLOYD_STEPS = 10


class PartitionArrays(NamedTuple):
    """Weighted rows, their order, the positions in it where a ball starts, and two buffers."""

    X: Floats
    minority: Mask
    weights: Floats
    distance_tolerance: float
    order: Ints
    starts: Mask
    clusters: Mask
    buffer: Ints


@jit_helper
def _compute_squared_distance(a: Floats, b: Floats) -> float:
    total = 0.0
    for j in range(len(a)):
        total += (a[j] - b[j]) * (a[j] - b[j])
    return total


@jit_helper
def _find_farthest(X: Floats, rows: Ints, origin: int, distance_tolerance: float) -> int:
    best, distance = rows[0], 0.0
    for k in range(len(rows)):
        candidate = _compute_squared_distance(X[rows[k]], X[origin])
        if candidate > distance * (1 + 1e-9) + distance_tolerance:
            best, distance = rows[k], candidate
    return best


@jit_helper
def _set_bisector(work: Floats, weight0: float, weight1: float) -> float:
    """From two clusters' sums in work[:2], put the bisector's normal and a point of it in work[2:].

    Returns how far past that point a row must be to join the second cluster.
    """
    length = 0.0
    for j in range(work.shape[1]):
        first, second = work[0, j] * (1 / weight0), work[1, j] * (1 / weight1)
        work[2, j], work[3, j] = second - first, 0.5 * (first + second)
        length += (second - first) * (second - first)
    return 1e-9 * length


@jit_helper
def _is_second_cluster(X: Floats, i: int, work: Floats, threshold: float) -> bool:
    total = 0.0
    for j in range(X.shape[1]):
        total += (X[i, j] - work[3, j]) * work[2, j]
    return total > threshold


@jit_helper
def _run_two_means(
    X: Floats,
    weights: Floats,
    rows: Ints,
    clusters: Mask,
    work: Floats,
    distance_tolerance: float,
) -> float:
    """Run Lloyd's steps. Returns the bisector's threshold, or -1 if a cluster empties.

    The initial centres are the row farthest from the first, and the row farthest from that.
    """
    second = _find_farthest(X, rows, rows[0], distance_tolerance)
    first = _find_farthest(X, rows, second, distance_tolerance)
    for j in range(X.shape[1]):
        work[0, j], work[1, j] = X[first, j], X[second, j]
    threshold = _set_bisector(work, 1.0, 1.0) + distance_tolerance
    for j in range(X.shape[1]):
        work[0, j] = work[1, j] = 0.0
    weight0 = weight1 = 0.0
    count = 0
    for k in range(len(rows)):
        i = rows[k]
        clusters[k] = _is_second_cluster(X, i, work, threshold)
        cluster, weight = 1 * clusters[k], weights[i]
        for j in range(X.shape[1]):
            work[cluster, j] += weight * X[i, j]
        weight0 += weight * (1 - cluster)
        weight1 += weight * cluster
        count += cluster
    for _ in range(MAX_LLOYD_STEPS):
        if count == 0 or count == len(rows):
            break
        threshold = _set_bisector(work, weight0, weight1) + distance_tolerance
        converged = True
        for k in range(len(rows)):
            i = rows[k]
            if _is_second_cluster(X, i, work, threshold) != clusters[k]:
                clusters[k], converged = not clusters[k], False
                weight_change = weights[i] if clusters[k] else -weights[i]
                for j in range(X.shape[1]):
                    work[0, j] -= weight_change * X[i, j]
                    work[1, j] += weight_change * X[i, j]
                weight0 -= weight_change
                weight1 += weight_change
                count += 2 * clusters[k] - 1
        if converged:
            break
    return threshold if 0 < count < len(rows) else -1.0


@jit_helper
def _split_ball(balls: PartitionArrays, start: int, stop: int, work: Floats) -> int:
    """Reorder a ball into two. Returns the size of the first, or 0 if its points coincide."""
    X, rows = balls.X, balls.order[start:stop]
    clusters, buffer = balls.clusters[start:stop], balls.buffer[start:stop]
    stride = len(rows) // SAMPLE_ROWS if len(rows) > SAMPLE_ROWS else 1
    while True:
        sample = buffer[: (len(rows) - 1) // stride + 1]
        for k in range(len(sample)):
            sample[k] = rows[k * stride]
        threshold = _run_two_means(
            X, balls.weights, sample, clusters, work, balls.distance_tolerance
        )
        if threshold >= 0:
            break
        if stride == 1:
            return 0
        stride = 1  # the sampled rows coincide, but the others may not
    # Each half keeps its rows in ascending order, so that later passes read memory forwards.
    n_first = 0
    for k in range(len(rows)):
        i = rows[k]
        rows[n_first] = buffer[k - n_first] = i
        n_first += not (clusters[k] if stride == 1 else _is_second_cluster(X, i, work, threshold))
    for k in range(n_first, len(rows)):
        rows[k] = buffer[k - n_first]
    balls.starts[start + n_first] = True
    return n_first


@jit_helper
def _sum_ball_weights(balls: PartitionArrays, start: int) -> tuple[int, float, float]:
    """Return the end of the ball at `start`, and its majority and minority weights."""
    stop, majority_weight, minority_weight = start, 0.0, 0.0
    while stop == start or not balls.starts[stop]:
        i = balls.order[stop]
        majority_weight += balls.weights[i] * (not balls.minority[i])
        minority_weight += balls.weights[i] * balls.minority[i]
        stop += 1
    return stop, majority_weight, minority_weight


@jit_helper
def _measure_ball(X: Floats, weights: Floats, rows: Ints, center: Floats) -> float:
    """Put the rows' weighted mean in `center`, and return their mean distance from it."""
    anchor = X[rows[0]]  # offsets from a member keep the radius of coincident points exactly 0
    for j in range(len(center)):
        center[j] = 0.0
    total_weight = distance = 0.0
    for k in range(len(rows)):
        i = rows[k]
        total_weight += weights[i]
        for j in range(len(center)):
            center[j] += weights[i] * (X[i, j] - anchor[j])
    for j in range(len(center)):
        center[j] = anchor[j] + center[j] / total_weight
    for k in range(len(rows)):
        distance += weights[rows[k]] * math.sqrt(_compute_squared_distance(X[rows[k]], center))
    return distance / total_weight


@jit_cached
def compute_centers_and_radii(
    X: Floats, weights: Floats, order: Ints, spans: Ints, centers: Floats, radii: Floats
) -> None:
    """Fill in the centre and radius of each ball order[start:stop]."""
    for ball in range(len(spans)):
        rows = order[spans[ball, 0] : spans[ball, 1]]
        radii[ball] = _measure_ball(X, weights, rows, centers[ball])


@jit_cached
def split_impure(
    balls: PartitionArrays, span: Ints, limits: tuple[float, float, float], once: bool, work: Floats
) -> None:
    """Split the ball at `span`, and unless `once` its parts, while they are impure or too wide.

    `limits` holds the purity, the maximum radius, and an absolute tolerance on the impurity.
    """
    (purity, max_radius, impurity_tolerance), start = limits, span[0]
    while start < span[1]:
        stop, majority_weight, minority_weight = _sum_ball_weights(balls, start)
        # The slack lets a ball of exactly the stated purity pass, as 37 of 40 should at 0.925.
        total_weight = majority_weight + minority_weight
        max_impurity = (1 - purity) * total_weight * (1 + 1e-12) + impurity_tolerance
        is_final = majority_weight <= max_impurity or minority_weight <= max_impurity
        if is_final and max_radius < math.inf:
            rows = balls.order[start:stop]
            is_final = _measure_ball(balls.X, balls.weights, rows, work[0]) <= max_radius
        if is_final or not _split_ball(balls, start, stop, work) or once:
            start = stop


@jit_allocating
def split_until_count(balls: PartitionArrays, min_balls: int, work: Floats) -> None:
    """Split the most impure ball, else the largest, until there are `min_balls` of two labels."""
    queue = [(0.0, 0, 0, False)]
    queue.pop()
    count = n_minority_balls = 0
    start, end = count, len(balls.order)
    while True:
        while start < end:  # queue the balls that fill order[start:end]
            stop, majority_weight, minority_weight = _sum_ball_weights(balls, start)
            is_minority = minority_weight >= majority_weight
            impurity = majority_weight if is_minority else minority_weight
            heapq.heappush(queue, (-impurity, start - stop, start, is_minority))
            start, count, n_minority_balls = stop, count + 1, n_minority_balls + is_minority
        # Splitting pure balls cannot restore a missing label.
        has_both_labels = 0 < n_minority_balls < count
        if len(queue) == 0 or (count >= min_balls and (has_both_labels or queue[0][0] == 0)):
            return
        _, negative_size, start, is_minority = heapq.heappop(queue)
        end = start - negative_size
        if _split_ball(balls, start, end, work):
            count, n_minority_balls = count - 1, n_minority_balls - is_minority
        else:
            start = end
