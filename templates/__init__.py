"""The Jinja templates, installed as `opforge_gen.templates`."""
