import subprocess
import sys
from pathlib import Path

import pytest

from trueband.harness.tasks import find_task, read_config
from trueband.tasks.online.config import Config, SeriesEntry

PID = "Quantile+Integrator (log)+Scorecaster"


def resolved(text):
    Path("c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return Config.parse(read_config(Path("c.yaml"))[1]).model_dump()


CLEAN = """dataset: [a]
T_burnin: 10
score: upper
forecasters: [{name: ar}]
methods: {Quantile: {lrs: [0.001]}}
"""


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace("[0.001]", "0.001"),
        CLEAN.replace("lrs", "lr"),
        CLEAN.replace("0.001", "'0.001'"),
        CLEAN.replace("[a]", "a").replace("[{name: ar}]", "ar"),
        CLEAN.replace("[{name: ar}]", "\n  - ar:"),
        CLEAN.replace("{Quantile: {lrs: [0.001]}}", "[{name: p, lrs: 0.001}]"),
        CLEAN.replace("Quantile", "QUANTILE").replace("upper", "Upper").replace("T_burnin", "t_burnin"),
        CLEAN.replace("10", "010"),
        CLEAN + "alpha:\nTask: Online\n",
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
    ],
)
def test_a_config_as_people_type_it_means_the_same_as_a_clean_one(work, typed):
    assert resolved(typed) == resolved(CLEAN)


def test_yes_and_no_are_switches_unless_quoted_and_a_date_is_text(work):
    work.write("c.yaml", "a: {b: no, c: 'no', d: On, e: 2024-01-31, f: 1:30}")
    assert read_config(Path("c.yaml"))[1]["a"] == {
        "b": False,
        "c": "no",
        "d": True,
        "e": "2024-01-31",
        "f": "1:30",
    }


LAUGHS = "a0: &a0 [x, x, x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}\n" for n in range(8))
BEYOND_LIMITS = [
    (LAUGHS, "100,000 values"),
    (MERGES, "100,000 values"),
    ("dataset: &a [*a]", "20 deep"),
    ("dataset: " + "[" * 5000, "20 deep"),
    ("#" * 300_000, "200,000 bytes"),
    ("dataset: s.csv\nahead: 1e12", "ahead is"),
    ("dataset: s.csv\nseasonal_period: 1000000000", "seasonal_period is"),
    ("dataset: s.csv\nT_burnin: 1e15", "T_burnin is"),
    ("dataset: s.csv\nmethods: {Trail: {weight_length: 1e15}}", "weight_length is"),
    ("dataset: s.csv\nforecasters: {name: ar, order: 1000000}", "order must be"),
    (
        "dataset: {synthetic: {category: linear, length: 1e12, sigma: 1, start_point: 0, end_point: 0}}",
        "10,000,000",
    ),
]
FAULTS = [
    ("", "mapping of keys"),
    ("dataset: [s.csv", "not valid YAML"),
    ("dataset: !!python/name:os.getcwd", "not valid YAML"),
    ("dataset: s.csv\nahead: 0x_", "not valid YAML"),
    ("dataset:\n\tpath: s.csv", "use plain spaces"),
    ("alpha:\N{NO-BREAK SPACE}0.1\ndataset: s.csv", "use plain spaces"),
    ("alpha: 0.1", "'dataset' is missing"),
    ("dataset: s.csv\nalhpa: 0.1", "Did you mean 'alpha'?"),
    ("dataset: {path: s.csv, tim: ds}", "Did you mean 'time'?"),
    ("dataset: s.csv\nalpha: 0.1\nalpha: 0.2", "line 3: 'alpha' is on line 2 too"),
    ("dataset: s.csv\nalpha: 0.1\nAlpha: 0.2", "'alpha' is there twice"),
    *((f"dataset: s.csv\nalpha: {alpha}", "alpha is") for alpha in (-5, 0, 1, ".nan", 90, "10%")),
    ("dataset: s.csv\nahead: true", "ahead is True"),
    ("dataset: {path: s.csv, y: NO}", "Put text in quotes"),
    ("dataset: s.csv\ntask: onlin", "Did you mean 'online'?"),
    ("dataset: s.csv\nscore: signed", "signed-residual"),
    ("dataset: s.csv\nscore: cqr-symmetric", "gives no quantiles"),
    ("dataset: s.csv\nmethods: [Trial]", "Did you mean 'Trail'?"),
    ("dataset: s.csv\nmethods: [P, Quantile]", "there twice"),
    ("dataset: s.csv\nmethods: {PI: {Csatt: 1}}", "Did you mean 'Csat'?"),
    ("dataset: s.csv\nmethods: {P: {lrs: [-1]}}", "methods.Quantile.lrs.1 is -1"),
    ("dataset: s.csv\nmethods: {P: 0.1}", "should be a mapping"),
    ("dataset: s.csv\nmethods: {P: {alpha: 0.2}}", "alpha belongs at the top level"),
    ("dataset: s.csv\nforecasters: teta", "Did you mean 'theta'?"),
    ("dataset: s.csv\nforecasters: [ar, {name: ar, order: 5}]", "`label`"),
    ("dataset: s.csv\nahead: 4\nforecasters: {name: ar, ahead: 1}", "Give it 4 or more"),
    ("dataset: s.csv\nT_burnin: 1000", "Lower T_burnin"),
    ("dataset: s.csv\nforecasters: {name: ar, log: true}", "log needs positive values"),
    ("dataset: s.csv\nmethods: P\ncompare: {methods: [{name: P, lr: 0.3}, P]}", "has lr 0.3"),
    ("dataset: s.csv\nmethods: Trail\ncompare: {methods: [Trail, ACI]}", "'ACI' is not among"),
    ("dataset: [s.csv, s.csv]", "two data sets are called 's'"),
    ("dataset: absent.csv", "no file 'absent.csv'"),
    ("dataset: c02", "Did you mean 'co2'?"),
]


@pytest.mark.parametrize(("text", "cause"), FAULTS + BEYOND_LIMITS, ids=lambda text: text[-40:])
def test_a_bad_config_gets_one_line_that_names_the_cause_and_no_result(work, text, cause):
    work.series()
    work.write("x.yaml", text)
    finished = work.cli("run", "x.yaml")
    [line] = [line for line in finished.err.splitlines() if not line.startswith("Compiling")]
    assert finished.code == 2 and line.startswith("error: x.yaml: ") and cause in line
    assert not list(Path().glob("results/x.*"))


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_every_limit_is_refused_within_one_gigabyte(work):
    work.series()
    for number, (text, _) in enumerate(BEYOND_LIMITS):
        work.write(f"{number}.yaml", text)
    command = f"ulimit -d 1000000; OPENBLAS_NUM_THREADS=1 exec '{sys.executable}' -m trueband run *.yaml"
    done = subprocess.run(["bash", "-c", command], capture_output=True, text=True, timeout=120)
    assert done.returncode == 2
    assert [line[:6] for line in done.stderr.splitlines()] == ["error:"] * len(BEYOND_LIMITS)


PUBLISHED = """
real: True
quantiles_given: False
multiple_series: False
T_burnin: 30
alpha: 0.2
score_function_name: "absolute-residual"
sequences:
  0: {dataset: elec2, fit_every: 48, log: True, model_names: [ar, transformer], overwrite: False}
methods:
  Quantile+Integrator (log)+Scorecaster: {lrs: [1, 0], Csat: 5, KI: 10, steps_ahead: 1, T_burnin: 7}
"""
OURS = """
dataset: elec2
T_burnin: 30
alpha: 0.2
score: absolute-residual
forecasters:
  - {name: ar, refit_every: 48, ahead: 48, log: true}
  - {name: transformer, refit_every: 4800, ahead: 48, log: true}
methods:
  PID: {lrs: [1, 0], Csat: 5, KI: 10}
"""


def test_a_published_config_means_the_same_as_ours(work):
    assert resolved(PUBLISHED) == resolved(OURS)


def test_a_published_synthetic_config_runs_one_sided_and_seeded(work):
    segment = "{category: linear, start_point: 0.5, end_point: 0.5, length: 500, sigma: 0.1, dataset: flat}"
    work.write(
        "x.yaml", f"real: False\nalpha: 0.1\nsequences: {{0: {segment}, 1: {segment}}}\nmethods: {{Trail: }}"
    )
    assert work.cli("run", "x.yaml").code == 0
    [first] = work.figures()
    assert first["steps"] == 899 and first["mean_width"] == pytest.approx(0.5 + 0.128, abs=0.02)
    assert work.cli("run", "x.yaml", "--force").code == 0 and work.figures() == [first]


def test_a_published_label_for_the_datas_own_forecasts_is_accepted(work):
    work.series(forecasts=0.0)
    work.write(
        "x.yaml", "real: True\nsequences: {0: {dataset: s.csv, model_names: [Hub]}}\nmethods: {Trail: }"
    )
    assert work.cli("run", "x.yaml").code == 0


def test_comparisons_are_stored_under_the_methods_full_names(work):
    config = resolved("dataset: a\nmethods: [trail, pid]\ncompare: {methods: [trail, {name: pid, lr: 0.1}]}")
    methods = [{"name": "Trail", "lr": None}, {"name": PID, "lr": 0.1}]
    assert config["compare"] == [{"methods": methods, "zoom": None, "coverage_window": 50}]


def test_a_resolved_config_resolves_to_itself(work, root):
    config = resolved((root / "configs" / "AMZN.yaml").read_text())
    assert Config.parse(config).model_dump() == config
    config = resolved("dataset: {path: a.csv, missing: -999}")
    assert Config.parse(config).model_dump() == config


def test_every_shipped_config_is_valid(work, root):
    paths = list(root.glob("configs/**/*.yaml"))
    assert len(paths) >= 16
    for task, keys in map(read_config, paths):
        find_task(task).Config.parse(keys)


def test_several_columns_may_be_listed():
    assert SeriesEntry.parse({"path": "x.csv", "y": ["north", 2]}).read_options().y == "north,2"
