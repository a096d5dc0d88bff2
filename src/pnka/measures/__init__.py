"""Two matrices in, scores out. Imports only torch and numpy."""
