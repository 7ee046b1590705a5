"""From series to a fitted model. No pandas here."""
