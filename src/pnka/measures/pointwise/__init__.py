"""The built-in measures: a module for each, which the registry finds by itself."""
