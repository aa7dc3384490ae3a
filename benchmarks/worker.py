"""Serves the Python peers inside their own environment, as glmnet.R serves glmnet.

A job is a line of JSON. Each runs in a fork, which the caller can end without losing the warm
process. The replies are lines: the fork's id, "ran" after its first call, the best time, "done".
"""

import json
import os
import sys
import traceback
import warnings
from functools import partial
from pathlib import Path

from . import adapters
from .problem import load_problem, save_answer


def serve() -> None:
    reply = partial(print, file=os.fdopen(os.dup(1), "w"), flush=True)
    os.dup2(2, 1)  # what the peers print goes to the log
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        job = json.loads(line)
        folder = Path(job["folder"])
        call = getattr(adapters, job["solver"])(load_problem(folder), job["tol"], job["threads"])
        if os.fork() == 0:
            try:
                reply(os.getpid())
                seconds, answer = adapters.best_time(call, after_first=lambda: reply("ran"))
                save_answer(answer, folder)
                reply(seconds)
            except Exception:
                traceback.print_exc()
            os._exit(0)
        os.wait()
        reply("done")


if __name__ == "__main__":
    serve()
