"""The doors for Python: arrays, frames and the live object. Each turns its input into a table and back."""
