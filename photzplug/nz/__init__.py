"""The redshift distribution of a sample: choosing its rows, counting them, and inferring n(z)."""
