"""What is known about an estimator that is not ours, so that planning need not import it. Light to import."""

from dataclasses import dataclass, field
from typing import Any, Self


@dataclass(frozen=True)
class ExternalModel:
    fingerprint: str = ""  # of its code, its libraries' versions and, for an object, its parameters
    is_detector: bool = False  # it learns from benign rows alone
    is_pipeline: bool = False  # it prepares its own input, so by default it gets unscaled columns
    encodes_text: bool = False  # it gets categories as text, not one-hot encoded
    is_object: bool = False  # it was passed in Python, so its name cannot rebuild it
    frame_library: str | None = None  # "pandas" or "polars", if the data was a frame
    # The names and types of that frame's columns. Like `pickled`, they are only for a worker.
    frame_columns: tuple[tuple[str, str], ...] = field(default=(), compare=False, repr=False)
    libraries: tuple[tuple[str, str], ...] = ()  # names and versions
    pickled: bytes | None = field(default=None, compare=False, repr=False)  # the object, for a worker; never stored

    def to_json(self) -> dict[str, Any]:
        return {
            "fingerprint": self.fingerprint,
            "is_detector": self.is_detector,
            "is_pipeline": self.is_pipeline,
            "encodes_text": self.encodes_text,
            "is_object": self.is_object,
            "frame_library": self.frame_library,
            "libraries": dict(self.libraries),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            fingerprint=stored["fingerprint"],
            is_detector=stored["is_detector"],
            is_pipeline=stored["is_pipeline"],
            encodes_text=stored["encodes_text"],
            is_object=stored["is_object"],
            frame_library=stored["frame_library"],
            libraries=tuple(stored["libraries"].items()),
        )
