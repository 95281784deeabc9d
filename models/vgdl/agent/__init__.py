"""Choosing goals and keys, and playing a game to its end."""
