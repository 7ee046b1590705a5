"""The frequency-control experiment of the paper's Section 4.5."""
