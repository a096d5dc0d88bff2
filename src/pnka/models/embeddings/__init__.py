"""Word embeddings, and the methods that debias them."""
