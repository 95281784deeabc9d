"""Game files: their data model, parser and printer."""
