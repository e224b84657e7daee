"""A small job through each entry point, so that all the compiled code that they need is saved on disk."""

from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from trueband.api.frames import calibrate
from trueband.api.live import Calibrator
from trueband.api.request import Request
from trueband.auditing.frames import audit
from trueband.daily.audit import AuditFiles, audit_file
from trueband.daily.job import Files, Shape, calibrate_file
from trueband.data.files.options import ReadOptions
from trueband.data.roles import Stated

ROWS = 60


def rehearse(method: str) -> None:
    y = np.random.default_rng(0).normal(size=ROWS)
    # One series and a panel. A step that is not watched has a quicker path of its own.
    for outcome, watch in product((y[0], y[:2]), (False, True)):
        live = Calibrator(method=method, watch=watch)
        for step in range(ROWS):
            live.predict(0 * outcome)
            live.update(step % 3 * outcome)

    sales = pd.DataFrame({"unique_id": np.arange(ROWS) % 2, "ds": np.arange(ROWS) // 2, "y": y})
    bands = calibrate(sales.assign(forecast=0.0), method=method)
    audit(bands)
    audit(bands, by="unique_id")

    with TemporaryDirectory() as folder:  # A file with no forecasts also needs the Theta forecaster.
        files = Files(Path(folder, "sales.csv"), Path(folder, "bands.csv"))
        sales.to_csv(files.input, index=False)
        request = Request.of_levels([90], None, (None, None), method)
        calibrate_file(files, ReadOptions(), request, Shape(), lambda stage: None)
        list(audit_file(AuditFiles(files.out), ReadOptions(), Stated(), None, None, False))
