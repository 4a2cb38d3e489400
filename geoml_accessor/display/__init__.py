"""Maps, plots and the report."""
