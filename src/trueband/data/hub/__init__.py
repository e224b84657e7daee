"""A forecast hub's model output and target data: reading, merging and scoring them."""
