"""Array operations that several models share: box overlap, assignment, k-means and odds."""
