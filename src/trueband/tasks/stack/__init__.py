"""The `stack` task: a space-time stacked ensemble, cross-validated under each scheme."""
