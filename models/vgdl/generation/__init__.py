"""New games, drawn from the prior and kept if they are worth playing."""
