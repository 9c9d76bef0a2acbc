"""Preregister, run and replicate two tests of a language model's hedges about its own experience."""
