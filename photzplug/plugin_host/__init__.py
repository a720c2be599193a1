"""Finding, configuring and calling plugins."""
