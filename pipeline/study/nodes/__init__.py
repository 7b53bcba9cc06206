"""A study's steps, one topic a file. Each topic is a class that adds its steps to the graph and holds them."""
