"""Tables into columns, and columns into ids, features and metadata. The guessing here is not to grow."""
