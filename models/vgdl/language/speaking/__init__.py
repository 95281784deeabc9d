"""From claims to messages."""
