"""The plan, the lock, their differences, the manifest and the output folder."""
