"""A small marketplace of Android apps, in which an app's origin may show in its code. Nothing in it is real."""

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
_KITS = {
    PLAY: ["url::play.google.com", "permission::com.android.vending.BILLING", "activity::com.google.ads.AdActivity"],
    CHINESE: ["url::store.example.cn", "service_receiver::cn.example.PushService", "activity::cn.example.PayActivity"],
}


class _Workshop:
    """The parts that apps are put together from. Each part brings a Drebin feature and a method."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self._opcodes = rng.permutation(218)[:40]
        self.common = [f"api_call::library{number}" for number in range(300)]
        self.payloads = [
            [f"url::c2-{family}.example.net", *rng.choice(_RISKY, 5, replace=False)] for family in range(FAMILIES)
        ]
        parts = [*self.common, *_RISKY, *(payload[0] for payload in self.payloads), *_KITS[PLAY], *_KITS[CHINESE]]
        self.methods = {part: self.method() for part in parts}

    def method(self) -> str:
        return bytes(self._opcodes[self.rng.geometric(0.15, 7).clip(1, 40) - 1].tolist()).hex()

    def some(self, parts: list[str], chance: float | np.ndarray) -> list[str]:
        return [parts[place] for place in np.flatnonzero(self.rng.random(len(parts)) < chance)]

    def core(self, is_malware: bool) -> list[str]:
        """Benign apps do risky things too, and malware shows only some of its family's."""
        payload = self.some(self.payloads[self.rng.integers(FAMILIES)], 0.7) if is_malware else []
        return [*self.some(self.common, 2 / (np.arange(300) + 4)), *self.some(_RISKY, 0.08), *payload]


def simulate_market(leak: float = LEAK, seed: int = SEED, *, paired: bool = False) -> Dataset:
    """With chance `leak` an app is built with its own market's kit, and otherwise with Google Play's.

    If `paired`, every piece of malware is offered in both markets, so that origin is all that differs.
    """
    shop, rows = _Workshop(np.random.default_rng(seed)), []
    for number in range(BENIGN_APPS + MALWARE * (1 if paired else 2)):
        is_malware = number >= BENIGN_APPS
        core, own, luck = shop.core(is_malware), [shop.method() for _ in range(3)], shop.rng.random(4)
        markets = [PLAY, CHINESE] if is_malware and paired else [CHINESE if is_malware and number % 2 else PLAY]
        for market in markets:
            kit = _KITS[market if luck[3] < leak else PLAY]
            parts = sorted({*core, *(part for part, chance in zip(kit, luck, strict=False) if chance < 0.8)})
            opcodes = "\n".join([*own, *(shop.methods[part] for part in parts)])
            rows.append((market, "\n".join(parts), opcodes, "malware" if is_malware else "benign"))
    table = pl.DataFrame(rows, ["market", "features", "opcodes", "label"], orient="row")
    dataset = apps_dataset(table, "simulated apps", {"label": "the simulator's"}, "simulated")
    return replace(dataset, name="demo/apps", fingerprint=digest("market", leak, seed, paired))
