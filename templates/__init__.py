"""The report's Jinja templates, installed as pipeline.templates."""
