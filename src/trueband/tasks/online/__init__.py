"""`task: online`: methods that bound a forecaster's errors step by step, on series."""
