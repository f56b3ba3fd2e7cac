"""The clients of the batch APIs. They keep no state: mapping/batches/ decides what is sent, and journals it."""
