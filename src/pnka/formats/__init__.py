"""Files in, named rows out.

`files` reads them, in the `format`s that register themselves. A table is first read into `columns`, and `tables.roles`
then tells its ids, features and metadata. Underneath are `streams`, `text` and `limits`.
"""
