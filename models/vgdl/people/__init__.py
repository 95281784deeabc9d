"""People as players: regressors from their recordings, and fits of the agent to their keys."""
