"""Tables, figures and a page, drawn from the CSV files of a folder of results."""
