"""Readers of other codes' P(z) files, and of our own."""

from photzplug import PzFormat, hookimpl


@hookimpl
def photzplug_pz_formats() -> list[type[PzFormat]]:
    from . import arrays, bpz, eazy, eazy_py, eazy_pype, eazy_text, gpzpp, lephare, own, qp, table

    return [
        *(eazy.Eazy, eazy_text.EazyText, eazy_py.EazyPy, eazy_pype.EazyPype),
        *(lephare.LePhare, bpz.Bpz, qp.Qp, gpzpp.GpzPlusPlus, own.OwnOutput),
        *(table.GaussianTable, arrays.NamedArrays),
    ]
