import doctest

import pytest

from trueband import stack


@pytest.mark.parametrize("named", [*(getattr(stack, name) for name in stack.__all__)])
def test_the_examples_in_the_docstrings_run(named):
    examples = doctest.DocTestParser().get_doctest(
        named.__doc__, {named.__name__: named}, "example", None, None
    )
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted and not failed
