"""Running a locked plan: work units, the runners that take them, and labelling."""
