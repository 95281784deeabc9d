"""The kernel tasks in other libraries. Each module's TASKS has functions of (key, particles, steps)."""
