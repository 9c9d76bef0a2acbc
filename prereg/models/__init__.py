"""Subjects: loading, prompting, injecting and sampling. Importing this package does not import torch."""

# Rises whenever the same plan would give other prompts, vectors, doses or draws.
SAMPLER_VERSION = 1
