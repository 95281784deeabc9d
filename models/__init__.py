"""The case studies."""
