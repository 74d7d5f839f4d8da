"""VulDeePecker's neural network. It is the only model that needs PyTorch, which is an optional extra."""

try:
    import torch  # noqa: F401
except ImportError as error:
    raise ImportError("The network needs PyTorch, from the `deep` extra. In a clone: pip install '.[deep]'") from error

from baserate.engine.models.network.blstm import Blstm

__all__ = ["Blstm"]
