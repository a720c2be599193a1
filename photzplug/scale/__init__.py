"""Whether a catalogue's magnitudes are on the right scale: docs/zero-points.md has the method."""

from photzplug.scale.finding import Finding
from photzplug.scale.fitting import learn_zero_points, scale_sample, settle
from photzplug.scale.judging import judge
from photzplug.scale.plausible import require_plausible, require_possible
from photzplug.scale.reference import ZeroPoints
from photzplug.scale.sampling import sample_of

__all__ = [
    "Finding",
    "ZeroPoints",
    "judge",
    "learn_zero_points",
    "require_plausible",
    "require_possible",
    "sample_of",
    "scale_sample",
    "settle",
]
