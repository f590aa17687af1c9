"""Pure statistics shared by all the evals. Intervals are 95%, and an undefined figure is None."""
