"""Scoring a model as if a row's source or time said nothing about its label."""

import numpy as np

from baserate.engine.audit.findings import Effect
from baserate.engine.audit.methods.effects import Outcomes, effect_between


def effect_of_strata(outcomes: Outcomes, strata: np.ndarray, min_mixed_strata: int) -> Effect | None:
    """Return the fall in MCC when attacks are compared only with benign rows of their own stratum, such as a sensor.

    A model that recognises the stratum gains nothing there. Return None if too few strata hold both.
    """
    weights = overlap_weights(outcomes.rows.labels, strata)
    within = outcomes.weighted(weights)
    if len(np.unique(strata[weights > 0])) < min_mixed_strata or not within.is_measurable:
        return None
    return effect_between(outcomes, within)


def overlap_weights(labels: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Weight each row by the other side's fraction of its stratum, so that attacks and benign rows match in each.

    Each class then gets its total back, so that the mix of easy and hard attacks stays as it was.
    """
    is_attack = labels > 0
    attack_fraction = (np.bincount(strata, is_attack) / np.bincount(strata).clip(1))[strata]
    weights = np.where(is_attack, 1 - attack_fraction, attack_fraction)
    totals = np.bincount(labels, weights)
    scale = np.divide(np.bincount(labels), totals, out=np.zeros(len(totals)), where=totals > 0)
    return weights * scale[labels]
