"""A fitted model: applying it, and saving it."""
