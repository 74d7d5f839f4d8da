import subprocess
import sys

SCRIPT = """
import sys
from baserate.engine.workers.worker import _import_libraries
_import_libraries()
from baserate.engine import api
assert [api.run("demo/wednesday", model, rows=500).status for model in ("binlr", "rbfsvc")] == ["done"] * 2
assert not {"scipy.stats", "pandas"} & set(sys.modules)
assert api.run("demo/wednesday", "lightgbm", rows=500).status == "done" and "scipy.stats" not in sys.modules
assert sys.get_lazy_imports() == "normal" and sys.get_lazy_imports_filter() is None

import pandas as pd
from sklearn.preprocessing import QuantileTransformer
transformer = QuantileTransformer(n_quantiles=3, output_distribution="normal").set_output(transform="pandas")
assert transformer.fit_transform(pd.DataFrame({"a": [1.0, 2, 3]}))["a"][1] == 0
"""


def test_a_worker_imports_scipy_stats_and_pandas_only_when_a_model_uses_them():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
