"""Thread names that the program and the alerter share."""

MODEL_THREAD = "model"
"""The name of the threads that load models. A stop does not wait for them."""
