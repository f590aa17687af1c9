"""The report of a grading run: in the terminal, as Markdown, as JSON and as a page."""
