"""The job behind `trueband calibrate`: a file of rows in, a file of bands out, and state in between.

`job` runs these stages in order:

1. `reading` turns the file into rows.
2. `joining` appends them to the rows that the state holds, with the same series codes and the same clock.
3. `aligning` lays all of them out on the time grid, and `merging` decides which values count.
4. `closing` runs the method from a checkpoint, through `banding`, and makes the next state.
5. `output` and `writing` make the file of bands, and `summary` and `alerts` report on it.

A series' code is its index in the state's list of names, so it is the same in every run. `state` explains
open and closed rows.
"""
