"""Calling a function in a fresh process that is held to one core's worth of threads.

The thread pools of XLA and BLAS are sized as a process starts, and the processor clock and the compiled programs
belong to the process. So only in a fresh one does a job not depend on those before it, or beside it.
"""

import os
import pickle
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from threading import Thread
from typing import Any

import cloudpickle

ONE_THREAD = dict.fromkeys(("PJRT_NPROC", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
ON_CPU = {"JAX_PLATFORMS": "cpu"}
"""A budget of processor time would not count a GPU's work."""


class Failure(Exception):
    """The function raised, or its process died."""


def call(function: Callable[[], Any]) -> Any:
    """What the function returns. What it prints goes to standard error."""
    command = [sys.executable, "-c", f"from {__name__} import serve; serve()"]
    environment = os.environ | ONE_THREAD | ON_CPU | {"PYTHONPATH": os.pathsep.join(sys.path)}
    request = cloudpickle.dumps(function)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as child:
        assert child.stdin and child.stdout
        with suppress(BrokenPipeError):
            child.stdin.write(request)
            child.stdin.flush()
        reply = child.stdout.read()
        status = child.wait()
    if status == -signal.SIGINT:
        raise KeyboardInterrupt
    if status or not reply:
        raise Failure(f"The process died with status {status}.")
    if isinstance(result := pickle.loads(reply), Failure):
        raise result
    return result


def serve() -> None:
    """The other end of `call`."""
    # Training takes a KeyboardInterrupt as the sign to return its best model so far, which would pass for a whole fit.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(2, 1)
        try:
            function = pickle.load(sys.stdin.buffer)
            Thread(target=_end_with_caller, daemon=True).start()
            replies.write(cloudpickle.dumps(function()))
        except Exception as error:
            traceback.print_exc()
            pickle.dump(Failure(f"{type(error).__name__}: {error}"), replies)


def _end_with_caller() -> None:
    os.read(0, 1)  # Nothing more is sent, so this returns when the caller is gone.
    os._exit(1)
