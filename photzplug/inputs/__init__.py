"""A catalogue joined to other codes' P(z), and who is who among their rows."""
