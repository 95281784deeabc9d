"""What the user sees: progress, pictures and saved results."""
