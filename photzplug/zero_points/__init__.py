"""Whether a catalogue's magnitudes are on the right scale: docs/zero-points.md has the method."""

from photzplug.zero_points.finding import Finding
from photzplug.zero_points.fitting import learn_zero_points, require_one_scale, scale_sample, settle
from photzplug.zero_points.judging import judge, judge_parts
from photzplug.zero_points.plausible import require_plausible, require_possible
from photzplug.zero_points.reference import ZeroPoints
from photzplug.zero_points.sampling import parts_of, sample_of

__all__ = [
    "Finding",
    "ZeroPoints",
    "judge",
    "judge_parts",
    "learn_zero_points",
    "parts_of",
    "require_one_scale",
    "require_plausible",
    "require_possible",
    "sample_of",
    "scale_sample",
    "settle",
]
