"""The table of forecasts that every door makes, and that the engine reads."""
