"""Traced logging functions and TensorBoard summaries."""
