"""The paper's experiments: what to run, where to run it, and what came of it."""
