"""A small simulated market of Android apps, in which an app's code may reveal its origin. No app in it is real."""

from dataclasses import replace

import numpy as np
import polars as pl

from baserate.datasets.common.hashing import digest
from baserate.datasets.dataset import Dataset
from baserate.datasets.readers.android.androzoo import CHINESE, PLAY
from baserate.datasets.readers.android.apps import apps_dataset

LEAK = 0.8
SEED = 2014
BENIGN_APPS, MALWARE, FAMILIES = 1_500, 150, 10
_PERMISSIONS = ("SEND_SMS", "READ_SMS", "READ_PHONE_STATE", "RECEIVE_BOOT_COMPLETED", "READ_CONTACTS", "CALL_PHONE")
_CALLS = ("getDeviceId", "getSubscriberId", "sendTextMessage", "Runtime.exec", "DexClassLoader", "Cipher(DES)")
_RISKY = [*(f"permission::android.permission.{name}" for name in _PERMISSIONS), *(f"call::{name}" for name in _CALLS)]
_MARKET_SDKS = {
    PLAY: ["url::play.google.com", "permission::com.android.vending.BILLING", "activity::com.google.ads.AdActivity"],
    CHINESE: ["url::store.example.cn", "service_receiver::cn.example.PushService", "activity::cn.example.PayActivity"],
}


class _AppGenerator:
    """Draws the components that apps are built from. Each component adds one Drebin feature and one method."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self._opcodes = rng.permutation(218)[:40]
        self.common = [f"api_call::library{number}" for number in range(300)]
        self.payloads = [
            [f"url::c2-{family}.example.net", *rng.choice(_RISKY, 5, replace=False)] for family in range(FAMILIES)
        ]
        components = [
            *self.common,
            *_RISKY,
            *(payload[0] for payload in self.payloads),
            *_MARKET_SDKS[PLAY],
            *_MARKET_SDKS[CHINESE],
        ]
        self.methods = {component: self.random_method() for component in components}

    def random_method(self) -> str:
        """Draw a method: seven opcodes in hex."""
        return bytes(self._opcodes[self.rng.geometric(0.15, 7).clip(1, 40) - 1].tolist()).hex()

    def sample(self, components: list[str], probability: float | np.ndarray) -> list[str]:
        """Keep each component independently with the given probability."""
        return [components[index] for index in np.flatnonzero(self.rng.random(len(components)) < probability)]

    def app_components(self, is_malware: bool) -> list[str]:
        """Draw an app's components, apart from its market's SDK.

        Benign apps use risky components too, and a malware sample has only some of its family's payload.
        """
        payload = self.sample(self.payloads[self.rng.integers(FAMILIES)], 0.7) if is_malware else []
        return [*self.sample(self.common, 2 / (np.arange(300) + 4)), *self.sample(_RISKY, 0.08), *payload]


def simulate_market(leak: float = LEAK, seed: int = SEED, *, paired: bool = False) -> Dataset:
    """Simulate a labelled dataset of apps.

    An app includes its own market's SDK with probability `leak`, and Google Play's otherwise.
    If `paired`, every malware sample appears in both markets, so that the two copies differ only in origin.
    """
    generator = _AppGenerator(np.random.default_rng(seed))
    rows = []
    for number in range(BENIGN_APPS + MALWARE * (1 if paired else 2)):
        is_malware = number >= BENIGN_APPS
        core = generator.app_components(is_malware)
        own_methods = [generator.random_method() for _ in range(3)]
        *sdk_draws, leak_draw = generator.rng.random(4)
        if is_malware and paired:
            markets = [PLAY, CHINESE]
        elif is_malware and number % 2 == 1:
            markets = [CHINESE]
        else:
            markets = [PLAY]
        for market in markets:
            sdk = _MARKET_SDKS[market if leak_draw < leak else PLAY]
            from_sdk = [component for component, draw in zip(sdk, sdk_draws, strict=True) if draw < 0.8]
            components = sorted({*core, *from_sdk})
            opcodes = "\n".join([*own_methods, *(generator.methods[component] for component in components)])
            rows.append((market, "\n".join(components), opcodes, "malware" if is_malware else "benign"))
    table = pl.DataFrame(rows, ["market", "features", "opcodes", "label"], orient="row")
    dataset = apps_dataset(table, "simulated apps", {"label": "the simulator's"}, "simulated")
    return replace(dataset, name="demo/apps", fingerprint=digest("market", leak, seed, paired))
