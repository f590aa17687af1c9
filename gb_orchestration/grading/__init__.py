"""Grading and replay: is model B better than model A, and can the judge be trusted?"""
