"""A stacked ensemble for readings in space and time, with folds that hold out what will be new."""

from trueband.stack.estimator import SpaceTimeStack
from trueband.stack.folds import SpaceTimeKFold
from trueband.stack.grid import sample_grid

__all__ = ["SpaceTimeKFold", "SpaceTimeStack", "sample_grid"]
