"""Loops over one vector, for kernels that may not allocate."""

from riata.runtime.arrays import Floats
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
