"""The versions of the files that photzplug writes. A reader refuses any that is newer."""

MODEL_FORMAT_VERSION = 1
OUTPUT_FORMAT_VERSION = 1
