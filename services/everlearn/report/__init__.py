"""From a stored study to its results: as JSON, as a scorecard in the terminal, and as one HTML page."""
