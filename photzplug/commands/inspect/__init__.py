"""What `photzplug inspect` says of a file, and `photzplug plugins` of a plugin."""
