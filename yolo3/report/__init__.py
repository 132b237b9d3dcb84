"""Views of a result: the HTML page, plots, the CSV and the app."""
