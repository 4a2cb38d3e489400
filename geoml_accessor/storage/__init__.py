"""GIS layers and model files."""
