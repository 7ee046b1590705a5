"""Files to tables, tables to series, and answers back to tables. Nothing here imports JAX."""
