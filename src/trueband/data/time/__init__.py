"""The even grid that times lie on, and the clocks that count its steps."""
