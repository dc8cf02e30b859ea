"""Compiled loops over Cholesky factors (see `Layout`) and over the rows of sparse matrices."""

import numpy as np

from _fieldquake.kernel import kernel

Array = np.ndarray
_REORDER = {"reassoc", "contract"}  # lets sums vectorise, and keeps inf and NaN


@kernel(fastmath=_REORDER)
def band_factorize(L: Array, n: int, width: int) -> None:
    """Overwrite a band, `width` values a column, with its Cholesky factor; NaN marks failure."""
    for j in range(n):
        at = j * width
        pivot = L[at]
        inverse = 1.0 / pivot
        for k in range(1, width):
            multiple = L[at + k] * inverse
            for i in range(k, width):
                L[np.uint32(at + k * width + i - k)] -= multiple * L[np.uint32(at + i)]
        scale = np.sqrt(inverse)
        for k in range(width):
            L[at + k] *= scale


@kernel(fastmath=_REORDER)
def band_inverse(L: Array, n: int, width: int, Z: Array) -> None:
    """Fill `Z` with the band of (L L')^-1, by Takahashi's recursion."""
    for j in range(n - 1, -1, -1):
        at = j * width
        inverse = 1.0 / L[at]
        diagonal = inverse
        for i in range(1, width):
            total = 0.0
            for k in range(1, width):
                total += L[at + k] * Z[np.uint32(at + min(i, k) * width + abs(i - k))]
            Z[at + i] = -total * inverse
            diagonal += L[at + i] * total * inverse
        Z[at] = diagonal * inverse


@kernel(fastmath=_REORDER)
def solve(
    start: Array, row_start: Array, height: Array, rows: Array, L: Array, order: Array, b: Array
) -> Array:
    """Solve P' L L' P x = b, where P permutes by `order`."""
    n = len(order)
    x, out = np.empty(n), np.empty(n)
    for j in range(n):
        x[j] = b[order[j]]
    for j in range(n):
        at, row = start[j], row_start[j]
        value = x[j] * (1.0 / L[at])
        x[j] = value
        for k in range(1, height[j]):
            x[rows[row + k]] -= L[at + k] * value
    for j in range(n - 1, -1, -1):
        at, row = start[j], row_start[j]
        value = x[j]
        for k in range(1, height[j]):
            value -= L[at + k] * x[rows[row + k]]
        x[j] = out[order[j]] = value * (1.0 / L[at])
    return out


@kernel(fastmath=_REORDER)
def supernodal_inverse(
    start: Array, row_start: Array, height: Array, rows: Array, L: Array, panels: Array, Z: Array
) -> None:
    """Fill `Z` with (L L')^-1 on the pattern of L, by Takahashi's recursion on dense panels.

    A panel is a run of columns with the same rows below them; `panels` holds their bounds.
    Most of the work is one matrix product a panel, with the part of Z on those rows.
    """
    tallest = widest = 0
    for s in range(len(panels) - 1):
        tallest = max(tallest, int(height[panels[s]]))
        widest = max(widest, panels[s + 1] - panels[s])
    square, place = np.empty(tallest * tallest), np.empty(tallest, np.uint32)
    strip, product = np.empty(widest * tallest), np.empty(widest * tallest)
    for s in range(len(panels) - 2, -1, -1):
        first, end = panels[s], panels[s + 1]
        w, r = end - first, np.int64(height[end - 1]) - 1
        below = rows[row_start[end - 1] + 1 :]
        front = square[: r * r].reshape(r, r)
        anchor = np.int64(0)
        for a in range(r):
            column = np.int64(below[a])
            if a == 0 or np.int64(row_start[column]) - column != anchor:
                # Columns of one supernode share their rows, so search once for all of them.
                anchor = np.int64(row_start[column]) - column
                at = np.int64(row_start[column])
                for b in range(a, r):
                    while rows[np.uint32(at)] < below[b]:
                        at += 1
                    place[b] = at
            shift = np.int64(start[column]) - np.int64(row_start[column])
            for b in range(a, r):
                front[a, b] = front[b, a] = Z[np.uint32(shift + place[b])]
        Y, M = strip[: w * r].reshape(w, r), product[: w * r].reshape(w, r)
        for j in range(w):
            source = L[start[first + j] + w - j :]
            for b in range(r):
                Y[j, b] = source[b]
        if r:
            np.dot(Y, front, M)
        for j in range(w - 1, -1, -1):
            Lj, Zj = L[start[first + j] :], Z[start[first + j] :]
            size = w - j + r
            for i in range(w - j):
                Zj[i] = 0.0
            for b in range(r):
                Zj[w - j + b] = M[j, b]
            for k in range(1, w - j):
                Zk, weight = Z[start[first + j + k] :], Lj[k]
                Lj_k, Zj_k = Lj[k:], Zj[k:]
                total = weight * Zk[0]
                for i in range(1, size - k):
                    total += Lj_k[i] * Zk[i]
                    Zj_k[i] += weight * Zk[i]
                Zj[k] += total
            inverse = 1.0 / Lj[0]
            diagonal = inverse
            for i in range(1, size):
                Zj[i] *= -inverse
                diagonal -= Lj[i] * Zj[i]
            Zj[0] = diagonal * inverse


@kernel
def locate(start: Array, row_start: Array, height: Array, rows: Array, i: Array, j: Array) -> Array:
    """Return where the entries (i, j), or their mirror images, lie among the values."""
    found = np.empty(len(i), np.uint32)
    for e in range(len(i)):
        row, column = max(i[e], j[e]), min(i[e], j[e])
        low = first = np.int64(row_start[column])
        high = first + height[column]
        while low < high:
            middle = (low + high) // 2
            if rows[middle] < row:
                low = middle + 1
            else:
                high = middle
        found[e] = start[column] + low - first
    return found


@kernel(fastmath=_REORDER)
def assemble(indptr: Array, B: Array, weight: Array, pairs: Array, P: Array) -> None:
    """Add the lower triangle of B' diag(weight) B to `P`; `pairs` places each product."""
    pair = np.uint64(0)
    for k in range(len(weight)):
        for a in range(indptr[k], indptr[k + 1]):
            value = weight[k] * B[a]
            for b in range(indptr[k], a + 1):
                P[pairs[pair]] += value * B[b]
                pair += np.uint64(1)


@kernel(fastmath=_REORDER)
def cross_covariance(indptr: Array, B: Array, pairs: Array, Z: Array) -> tuple[Array, Array]:
    """Return B Z on the pattern of B and the diagonal of B Z B'; `pairs` places each Z needed."""
    cross, variance = np.empty(len(B)), np.empty(len(indptr) - 1)
    pair = np.uint64(0)
    for k in range(len(variance)):
        for a in range(indptr[k], indptr[k + 1]):
            total, value = 0.0, B[a]
            for b in range(indptr[k], a):
                z = Z[pairs[pair]]
                total += B[b] * z
                cross[b] += value * z
                pair += np.uint64(1)
            cross[a] = total + value * Z[pairs[pair]]
            pair += np.uint64(1)
        total = 0.0
        for a in range(indptr[k], indptr[k + 1]):
            total += B[a] * cross[a]
        variance[k] = total
    return cross, variance


@kernel(fastmath=_REORDER)
def multiply(indptr: Array, cols: Array, B: Array, x: Array) -> Array:
    """Return B x."""
    out = np.empty(len(indptr) - 1)
    for k in range(len(out)):
        total = 0.0
        for a in range(indptr[k], indptr[k + 1]):
            total += B[a] * x[cols[a]]
        out[k] = total
    return out


@kernel(fastmath=_REORDER)
def multiply_transposed(indptr: Array, cols: Array, B: Array, y: Array, n: int) -> Array:
    """Return B' y, of length `n`."""
    out = np.zeros(n)
    for k in range(len(y)):
        for a in range(indptr[k], indptr[k + 1]):
            out[cols[a]] += B[a] * y[k]
    return out
