"""Files in, named rows out.

Each format registers itself in `format`. Every table is first read into `columns`, and `tables.roles` then decides
which are ids, features and metadata. Underneath are `streams` (compression), `text` (encodings) and `limits`.
"""
