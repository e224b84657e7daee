"""The table of forecasts that every entry point builds, and that the engine reads."""
