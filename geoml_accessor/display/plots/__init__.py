"""Plots of results, one file each."""
