"""One script for each tool that `gb grade` is compared with. Each runs in its own environment.

Each takes the provider's URL, a JSONL file of chat conversations and the concurrency. It sends every conversation
once, reads each reply as JSON, and prints how many it read.
"""
