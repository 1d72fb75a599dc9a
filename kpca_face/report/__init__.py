"""Statistics, tables, figures and the HTML report, built only from the saved rows of a result directory."""
