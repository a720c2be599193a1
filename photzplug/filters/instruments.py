"""The instrument that a curve's name gives away."""

import re

# The first that matches is taken, so a camera comes before its telescope.
_SPELLINGS = {
    "ACS": r"acs",
    "WFC3/IR": r"wfc3 ?ir",
    "WFC3/UVIS": r"uvis\d?",
    "WFPC2": r"wfpc2",
    "NICMOS": r"nicmos",
    "NIRISS": r"niriss",
    "MIRI": r"miri|jwst f(560|770|\d{4})w",
    "NIRCam": r"nircam|jwst",
    "IRAC": r"irac\d?",
    "MIPS": r"mips\d*",
    "WISE": r"(all|un)?wise\d*",
    "PACS": r"pacs\d*",
    "SPIRE": r"spire\d*",
    "GALEX": r"galex",
    "UVOT": r"uvot",
    "UVIT": r"uvit|astrosat",
    "Euclid/VIS": r"euclid vis",
    "Euclid/NISP": r"nisp|euclid [yjh]",
    "Roman": r"roman",
    "Gaia": r"gaia\w*",
    "HSC": r"[grizy]?hsc\w*",
    "MOIRCS": r"moircs",
    "Suprime-Cam": r"suprime\w*|i[ab]\d{3}",
    "MegaCam": r"mega(cam|prime)",
    "WIRCam": r"wircam",
    "DECam": r"decam\w*|des|ibis|odin",
    "LSST": r"lsst\d*|rubin",
    "Pan-STARRS": r"pan ?starrs\d?|ps1",
    "SDSS": r"sdss\w*",
    "2MASS": r"2mass|twomass",
    "VIRCAM": r"vircam|(ultra)?vista",
    "WFCAM": r"wfcam|ukidss",
    "OmegaCAM": r"omegacam|kids",
    "NEWFIRM": r"newfirm",
    "FourStar": r"fourstar",
    "WFI": r"wfi",
    "VIMOS": r"vimos",
    "ISAAC": r"isaac",
    "HAWK-I": r"hawk ?i",
    "SOFI": r"sofi",
    "J-PLUS": r"j ?plus",
}


def find_instrument(name: str) -> str:
    """The instrument in a name such as "hst/wfc3/IR/f160w.dat" or "gHSC.pb", or else "".

    Args:
        name: The name of a curve or of its file.
    """
    words = re.sub(r"[\W_]+", " ", name.casefold())
    found = (key for key, spelling in _SPELLINGS.items() if re.search(rf"\b({spelling})\b", words))
    return next(found, "")
