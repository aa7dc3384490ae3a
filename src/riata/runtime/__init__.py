"""How kernels are compiled and threads are shared. Nothing here knows about the Lasso."""

import numpy as np

# glibc's allocator returns each large block to the system when it is freed, until it has seen a
# larger one. Fresh pages for every temporary array would add up to 80% to a tall fit's time.
np.empty(31 << 20, np.uint8)
