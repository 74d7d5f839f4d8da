"""Estimating the peak memory of a fit, and refusing one that would not fit."""

from baserate.datasets.common.limits import format_size, free_memory
from baserate.engine.core.failures import TooLarge
from baserate.engine.core.parallel import threads
from baserate.engine.models.registry import OWN_SOLVER, solver_of
from baserate.engine.models.trees.binning import sample_size
from baserate.engine.models.trees.sparse_histogram import MANY_CLASSES
from baserate.engine.pipeline.fitting import BLOCK_CELLS, BLOCK_ROWS
from baserate.engine.pipeline.job import Job
from baserate.engine.pipeline.training_set import InputForm, TrainingSet

_USABLE_MEMORY = 0.6  # the fraction of the free memory that a suggested row budget takes
_VECTOR_BYTES = 120  # a row's label, weight, loss and the like, and the scores of the rows that are not trained on
_TERMS_PER_ROW = 100


def check_memory(job: Job, training: TrainingSet, form: InputForm) -> None:
    needed, free = estimate_memory(job, training, form), free_memory()
    if needed > free:
        budget = float(f"{_USABLE_MEMORY * free / needed * len(training.rows):.1g}")  # rounded to one digit
        raise TooLarge(
            f"This fit needs about {format_size(needed)} of memory, and {format_size(free)} is free. "
            f"Set a row budget: --rows {max(100, int(budget))}."
        )


def estimate_memory(job: Job, training: TrainingSet, form: InputForm) -> float:
    """Return the bytes that the fit will add to what is held already."""
    if form == "blocks":
        return 0.0
    rows, width = len(training.rows), training.encoder.width
    is_sparse = job.is_sparse or (form != "matrix" and training.is_mostly_zero)
    cells, cell_bytes = float(width), 8  # of a row
    if is_sparse:
        cells = _TERMS_PER_ROW if job.is_sparse else width * training.density
        cell_bytes = 12
    if training.has_made(form):
        input_bytes = 0.0
    elif is_sparse:  # about twice as many rows, by column and by row, and then the training rows
        input_bytes = 5 * cell_bytes * cells * len(training.unmerged_rows)
    elif form == "bins":  # a sample by row and by column, and the bins likewise
        input_bytes = 2 * cells * (8 * min(rows, sample_size(width)) + rows)
    else:
        input_bytes = 8 * cells * rows
    scoring_bytes = cell_bytes * min(cells * min(rows, BLOCK_ROWS), BLOCK_CELLS)
    model_bytes = rows * (_VECTOR_BYTES + _model_bytes_per_row(job, training, form, cells, cell_bytes))
    return input_bytes + scoring_bytes + model_bytes


def _model_bytes_per_row(job: Job, training: TrainingSet, form: InputForm, cells: float, cell_bytes: int) -> float:
    experiment, params = job.experiment, dict(job.experiment.params)
    classes = 2 if experiment.task == "binary" else int(training.labels.max()) + 1
    if solver_of(experiment) != OWN_SOLVER:
        return 16 * cells if experiment.model == "linsvc" else 24 * classes
    match experiment.model:
        case "knn":  # the rows in another order, and the search's own copy
            return 2 * cell_bytes * cells
        case "rbfsvc":
            return 4 * float(params.get("landmarks", 300))  # type: ignore[arg-type]
        case "binlr" if classes > 2:
            return 4 * 8 * classes
        case "lightgbm":
            return (6 if form == "bins" else 2) * cells + (16 * classes if classes > 2 else 0)
        case "dtree" | "rforest" | "bag":
            trees = float(params.get("n_estimators", 1))  # type: ignore[arg-type]
            return _tree_bytes_per_row(trees, classes)
    return 0.0


def _tree_bytes_per_row(trees: float, classes: int) -> float:
    """How large a tree grows is known only once it has. It has more nodes a row if it has more classes to separate."""
    if classes < MANY_CLASSES:
        return 0.05 * trees * (16 + 8 * classes)
    # While a tree is built, each node has a weight for every class. Afterwards it keeps only those above zero.
    return min(trees, threads()) * 8 * classes + trees * 100
