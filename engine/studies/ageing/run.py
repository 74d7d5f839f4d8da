"""Running the study. The model that is never retrained comes first, and each way to retrain is added as it ends."""

from collections.abc import Iterator

from baserate.datasets.common.params import split_names
from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import unknown_name_error
from baserate.engine.pipeline.over_time import Retraining
from baserate.engine.studies.ageing.experiment import set_up
from baserate.engine.studies.ageing.paper import STRATEGIES
from baserate.engine.studies.ageing.views import causes, scores
from baserate.engine.studies.study import Page, StudySettings


def pages(settings: StudySettings, data: Dataset) -> Iterator[Page]:
    options = settings.options
    wanted = split_names(options["retrain"], ["all"]) or tuple(STRATEGIES)
    for name in wanted:
        if name not in STRATEGIES:
            raise unknown_name_error("way to retrain called", name, STRATEGIES)
    pending = [name for name in STRATEGIES if name in wanted and name != "never"]

    ageing = set_up(settings, data)
    runs = {"never": ageing.run(Retraining())}
    state = scores.State(ageing, options, runs, ageing.random_split())
    yield scores.ageing_page(state)
    yield scores.retraining_page(state, pending)
    yield causes.causes_page(ageing, runs["never"])
    yield scores.periods_page(state)
    while pending:
        name = pending.pop(0)
        runs[name] = ageing.run(Retraining(name, options["budget"], options["delay"], options["seed"]))
        yield scores.retraining_page(state, pending)
        yield scores.periods_page(state)
