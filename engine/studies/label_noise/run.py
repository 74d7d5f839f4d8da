"""The experiment in Appendix A of Arp et al. The page is updated after each run."""

from collections.abc import Iterator

from baserate.datasets.dataset import Dataset
from baserate.engine.core.parallel import stage
from baserate.engine.studies.label_noise.experiment import run_once
from baserate.engine.studies.label_noise.views import scores_page
from baserate.engine.studies.study import Page, StudySettings


def pages(settings: StudySettings, data: Dataset) -> Iterator[Page]:
    model, fraction, repeats = (settings.options[name] for name in ("model", "share", "runs"))
    runs = []
    for seed in range(repeats):
        with stage(f"run {seed + 1} of {repeats}", seed / repeats):
            runs.append(run_once(data, model, fraction, seed))
        yield scores_page(data, settings, runs)
