"""Inference algorithms, written against the trace operations alone."""
