"""Training evals: did a fine-tuned model learn its dataset?"""
