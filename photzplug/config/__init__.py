"""A field's configuration."""
