import numpy as np

from baserate.engine.core.parallel import parallel_config
from baserate.engine.pipeline.execute import execute
from baserate.engine.workers.protocol import Progress
from helpers import job


def test_the_time_left_follows_the_pace():
    assert str(Progress.after(1, "scoring", 0.25)) == "scoring 25%"
    assert str(Progress.after(10, "scoring", 0.25)) == "scoring 25%, 30 s left"
    assert str(Progress.after(60, "scoring", 0.1)) == "scoring 10%, 9 min left"
    assert Progress.after(60, "fitting", 0).time_left == ""


def test_nearest_neighbours_report_one_steady_progress_over_all_scored_rows():
    reports = []
    with parallel_config(1, lambda stage, fraction: reports.append(fraction) if stage == "scoring" else None):
        execute(job("demo/tuesday", "knn"))
    assert len(reports) > 20 and abs(reports[-1] - 1) < 1e-9
    assert np.diff(reports).min() > -1e-9 and np.diff(reports).max() < 0.1
