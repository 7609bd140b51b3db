"""What the program, the alerter and the scorers must agree on about threads."""

import os

MODEL_THREAD = "model"
"""The name of the threads that load models. A stop does not wait for them."""


def usable_cores() -> int:
    """A container or `taskset` may allow fewer than the machine has."""
    return os.process_cpu_count() or 1
