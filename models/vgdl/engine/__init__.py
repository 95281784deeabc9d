"""What a game does, frame by frame: a plain interpreter and the jitted engine."""
