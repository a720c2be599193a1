"""The versions of the files that photzplug writes. A reader refuses any that is newer."""

MODEL_FORMAT_VERSION = 2
OUTPUT_FORMAT_VERSION = 1
MODEL_VERSION_KEY = "photzplug_model_version"  # the root attribute that marks a model
