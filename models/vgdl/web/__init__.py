"""A local web page on which people play a game and write advice, or teach the agent and watch it."""
