"""Maps: what is on one (`content`), and its web and print forms."""
