"""Handing a study to others: bundles, their verification, the registry and pooling."""
