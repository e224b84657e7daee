import doctest

import pytest

from trueband import binned


@pytest.mark.parametrize("name", [name for name in binned.__all__ if name != "ALGORITHMS"])
def test_each_public_name_has_an_example_that_runs(name):
    examples = doctest.DocTestParser().get_doctest(getattr(binned, name).__doc__, {}, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted and not failed
