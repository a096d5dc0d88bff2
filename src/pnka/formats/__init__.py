"""Files in, named rows out.

`features` tells a file's format and hands it to `arrays`, `embeddings` or `tables`. Every table is first read into
`columns`; `tables.roles` then decides which are ids, features and metadata. Underneath are `streams` (compression),
`text` (encodings) and `limits`.
"""
