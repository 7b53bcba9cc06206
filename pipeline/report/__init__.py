"""Results to figures, HTML and Markdown. Computes no statistics."""
