"""Files to tables, tables to series, and back. No JAX here."""
