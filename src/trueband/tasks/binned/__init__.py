"""The binned task: the algorithms for binned logits, compared over levels and random splits."""
