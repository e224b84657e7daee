"""The Python interface: arrays, frames, hubs and the live `Calibrator`.

Each entry point turns its input into a `Forecasts` table, runs the engine on it, and returns the result in
the shape that the caller gave.
"""
