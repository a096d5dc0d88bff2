"""Files in, named rows out.

`files` reads a file, or the parts of one of the `folders`, in a `format` that has registered itself. A table is first
read into `columns`, and `roles` then tells its ids, its `features` and its metadata.

Two rules hold for every format. Nothing is read in part: bytes or members that the reader cannot account for are
refused. And the guessing is not to grow: what is in doubt is refused, with the flag that settles it.
"""
