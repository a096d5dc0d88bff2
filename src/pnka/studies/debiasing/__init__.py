"""Section 6: which words a debiasing method changes. Its subject is a set of embeddings, not of classifiers."""
