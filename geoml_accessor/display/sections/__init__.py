"""The report's contents, one file for each kind of result."""
