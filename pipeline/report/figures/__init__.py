"""Figure functions, one topic a file. Sections call them by name."""
