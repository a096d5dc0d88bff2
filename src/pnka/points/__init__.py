"""Ids, metadata, groups and pictures of the points that are scored: one reading for every route."""
