"""Reading and writing advice about games."""
