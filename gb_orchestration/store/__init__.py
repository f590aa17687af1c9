"""The eval database: the record of every run, attempt, label and dollar."""
