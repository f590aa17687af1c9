"""What a grading run shows: which model is better, and how far each judge can be trusted."""
