"""The one reader and writer for the files that users bring and take away."""
