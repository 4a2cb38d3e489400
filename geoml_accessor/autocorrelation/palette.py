"""The fixed colours of LISA classes, the same in maps, plots and GIS styles."""

LISA_CLASSES = {
    "HH": ("High-high", "#d7191c"),
    "LL": ("Low-low", "#2c7bb6"),
    "HL": ("High-low", "#fdae61"),
    "LH": ("Low-high", "#abd9e9"),
    "ns": ("Not significant", "#d0d0d0"),
    "isolated": ("No neighbours", "#333333"),
    "missing": ("Missing", "#858585"),
}
"""Each value of ``sml_lisa``, in legend order, with its label and colour.

The four hues are ColorBrewer's RdYlBu, which is safe for colour-blind readers.
"""
