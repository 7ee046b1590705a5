"""The model of the paper's Sections 3.1 to 3.3, and what lets it answer for any series at any time."""
