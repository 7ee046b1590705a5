"""Scores on hidden readings, beside those of simple methods."""
