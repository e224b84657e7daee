import pytest

import trueband as tb
from trueband.methods.registry import find_method, load_methods, registered_methods

BODY = "(scores, alpha, lr, ahead):\n    return {'q': scores * 0 + lr}\n"


@pytest.fixture
def folder(tmp_path):
    yield tmp_path
    load_methods(tmp_path / "nothing")


def test_names_are_found_in_any_case_and_by_alias():
    assert find_method("pid").name == find_method(" QUANTILE+integrator (log)+scorecaster").name
    with pytest.raises(tb.InputError, match="Did you mean 'Trail'"):
        find_method("Trial")


def test_a_folder_gives_its_decorated_and_its_bare_functions(folder):
    (folder / "a.py").write_text(
        f"import trueband as tb\n@tb.method('Mine', lrs=[1, 2])\ndef a{BODY}def aid{BODY}"
    )
    (folder / "b.py").write_text(f"def bare{BODY}def _private{BODY}")
    load_methods(folder)
    own = {entry.name: entry.lrs for entry in registered_methods() if not entry.builtin}
    assert own.items() >= {"Mine": (1, 2), "bare": (0.1,)}.items()
    assert not {"aid", "_private"} & own.keys()


@pytest.mark.parametrize("ending", ["", "from functools import partial\ntb.method('bare')(partial(bare))"])
def test_an_edit_changes_the_stamp_and_a_deleted_file_is_forgotten(folder, ending):
    stamps = set()
    for comment in ("# one\n", "# two\n"):
        (folder / "b.py").write_text(f"{comment}import trueband as tb\ndef bare{BODY}{ending}")
        load_methods(folder)
        stamps.add(find_method("bare").stamp)
    assert len(stamps) == 2
    (folder / "b.py").unlink()
    load_methods(folder)
    with pytest.raises(tb.InputError, match="Unknown method"):
        find_method("bare")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.py": "\n1 / 0"}, r"a\.py, line 2: ZeroDivisionError"),
        ({"a.py": f"def aci{BODY}"}, "built-in"),
        ({"a.py": f"def twin{BODY}", "b.py": f"def twin{BODY}"}, "named 'twin' too"),
    ],
)
def test_a_bad_folder_is_refused_with_the_cause(folder, files, message):
    for name, text in files.items():
        (folder / name).write_text(text)
    with pytest.raises(tb.InputError, match=message):
        load_methods(folder)


READS = {
    "a parameter": ("window=5, ", "window"),
    "an item": ("", "context['window']"),
    "get": ("", "context.get('window', 5)"),
    "a test": ("", "context.pop('window') if 'window' in context else 5"),
    "a closure": ("", "(lambda: context['window'])()"),
    "defaults": ("", "({'window': 5} | context)['window']"),
    "a helper": ("", "_helper(**context)"),
    "a variable": ("", "context[NAME]"),
}


def load(folder, parameters, value, decorator=""):
    (folder / "a.py").write_text(
        "import functools, numpy as np, trueband as tb\nNAME = 'window'\n"
        "def _helper(window=5, **others): return window\n"
        f"@tb.method('Mine')\n{decorator}\ndef mine(scores, alpha, {parameters}**context):\n"
        f"    return np.zeros(len(scores)) + ({value})\n"
    )
    load_methods(folder)
    return lambda **settings: tb.intervals(range(200), [0] * 200, method="Mine", **settings)[1][-1]


@pytest.mark.parametrize("decorator", ["", "@np.errstate(all='ignore')"])
@pytest.mark.parametrize("way", READS)
def test_a_setting_reaches_a_function_that_reads_it_and_a_slip_is_refused(folder, way, decorator):
    upper = load(folder, *READS[way], decorator)
    assert upper(window=7, T_burnin=3) == 7
    with pytest.raises(tb.InputError, match=r"'windwo'\. Did you mean 'window'"):
        upper(windwo=7)


def test_a_setting_that_is_plainly_never_read_is_refused_however_it_is_spelt(folder):
    with pytest.raises(tb.InputError, match=r"'span'\. Choices: window"):
        load(folder, *READS["get"])(span=7)


def test_settings_that_are_handed_on_to_a_built_in_method_are_checked_against_its_names(folder):
    upper = load(folder, "", "tb.methods.trailing_window(scores, alpha, **context)['q']")
    assert upper(weight_length=30) != upper()
    with pytest.raises(tb.InputError, match="Did you mean 'weight_length'"):
        upper(weight_lenght=30)


@pytest.mark.parametrize("name", ["burnin", "window2", "anything"])
def test_a_setting_whose_name_is_made_as_the_function_runs_is_passed(folder, name):
    assert load(folder, "", f"context[{name[::-1]!r}[::-1]]")(**{name: 7}) == 7


def test_a_function_with_no_source_file_is_given_what_it_reads():
    typed = eval("lambda scores, alpha, **context: scores * 0 + context['weight_lengte']")
    assert tb.intervals([1, 2], [0, 0], method=typed, weight_lengte=7)[1][-1] == 7
