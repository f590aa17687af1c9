"""Knowledge evals: does a temporal memory store and return the right facts?"""
