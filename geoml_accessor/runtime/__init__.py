"""Threads, progress bars, optional packages and all-or-nothing writes."""
