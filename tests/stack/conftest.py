import pytest

from trueband.data.field import synthetic_field
from trueband.stack import SpaceTimeStack
from trueband.stack.panel import Encoding, SiteColumns


@pytest.fixture
def field():
    """A frame of 25 sites over 40 days, and its readings."""
    frame = synthetic_field(25, 40)
    return frame, frame.pop("reading").to_numpy()


@pytest.fixture
def panel(field):
    frame, y = field
    return Encoding(frame, SiteColumns("site", "date", km=["x", "y"], region="region")).panel(frame, y)


@pytest.fixture
def quick():
    """A stack that fits in a moment."""
    small = {"scheme": "site", "learners": ["elastic_net"], "base_repeats": 1, "meta_repeats": 1, "folds": 3}
    return lambda **settings: SpaceTimeStack(**{"km": ["x", "y"], **small, **settings})
