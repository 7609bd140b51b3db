MODEL_THREAD = "model"
"""The name of the threads that load models. A stop does not wait for them."""
