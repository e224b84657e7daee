"""From the bytes of a table file to columns of numbers, names and times."""
