"""The built-in temporal memory."""
