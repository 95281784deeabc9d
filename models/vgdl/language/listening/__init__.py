"""From messages to claims, and from claims to evidence."""
