"""The engine, which runs a rule through a table of forecasts in order of time, and can stop and resume.

Terms used throughout:

- A rule (`rule.py`) is a method as the engine sees it: arrays of state, and four compiled steps.
- A walk (`walk.py`) is one run of one rule through one table.
- To issue a row is to compute its bounds. It is then pending until its outcome arrives.
- A ticket is what a rule keeps about a pending row. Tickets lie in a ring buffer for each series, and a slot
  is an index into that ring.
- A pool is a group of series that learn from each other. A round is the stretch of cutoffs between two
  moments at which they share what they have learnt.
- A checkpoint (`checkpoint.py`) is a copy of a walk's state, from which a later walk can carry on.
"""
