"""Inferring the rules of a game from play."""
