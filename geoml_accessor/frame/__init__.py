"""From a GeoDataFrame to arrays, and from arrays back to its columns."""
