"""Training the listener on what the speaker says."""
