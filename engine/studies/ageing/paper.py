"""The set-up, which follows the literature. No figure is published for just this model and data. Light to import."""

CITATION = "Pendlebury, Pierazzi, Jordaney, Kinder and Cavallaro, USENIX Security 2019"
DATASET, SIMULATED_DATASET = "apigraph", "demo/app-years"
C = 0.1
BUDGET = 200
STRATEGIES = {
    "never": "never retrain",
    "random": "labels at random",
    "uncertain": "labels nearest the boundary",
    "all": "all labels",
}
