"""Walking a rule through a table of forecasts in order of time, and stopping and resuming that walk."""
