"""The built-in SED model: photometric redshifts from filter curves, with or without spectra."""
