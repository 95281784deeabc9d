"""From observed frames to events, counts and stored clips. Nothing here depends on a theory."""
