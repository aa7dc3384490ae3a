"""Loops over vectors, for kernels that may not allocate."""

from riata.runtime.arrays import Floats, Ints
from riata.runtime.compile import tight_step


@tight_step
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@tight_step
def subtract(vector: Floats, times: float, line: Floats) -> None:
    if times != 0:
        for i in range(len(line)):
            vector[i] -= times * line[i]


@tight_step
def add_lines(matrix: Floats, weights: Floats, lines: Ints, total: Floats) -> None:
    """`total += weights @ matrix[lines]`. Lines that have weight go four at a time."""
    count = a = b = c = 0
    for d in range(len(lines)):
        if weights[d] == 0:
            continue
        count += 1
        if count % 4:
            a, b, c = d, a, b
            continue
        first, second = matrix[lines[a]], matrix[lines[b]]
        third, fourth = matrix[lines[c]], matrix[lines[d]]
        w, x, y, z = weights[a], weights[b], weights[c], weights[d]
        for i in range(len(total)):
            total[i] += w * first[i] + x * second[i] + y * third[i] + z * fourth[i]
    for _ in range(count % 4):
        subtract(total, -weights[a], matrix[lines[a], : len(total)])
        a, b = b, c


@tight_step
def dot_lines(matrix: Floats, vector: Floats, lines: Ints, products: Floats) -> None:
    """`products = matrix[lines] @ vector`, four lines at a time."""
    last = len(lines) - 1
    for a in range(0, len(lines), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        first, second = matrix[lines[a]], matrix[lines[b]]
        third, fourth = matrix[lines[c]], matrix[lines[d]]
        w = x = y = z = 0.0
        for i in range(len(vector)):
            w, x = w + first[i] * vector[i], x + second[i] * vector[i]
            y, z = y + third[i] * vector[i], z + fourth[i] * vector[i]
        products[a], products[b], products[c], products[d] = w, x, y, z
