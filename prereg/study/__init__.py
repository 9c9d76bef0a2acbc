"""A study on disk: its folders, records, journal, grid, streams and result types."""
