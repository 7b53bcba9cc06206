"""A study's steps, its budget and the advice on it."""
