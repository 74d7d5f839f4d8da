"""Loading the arrays of a NumPy .npz file, without unpickling."""

import io
import zipfile
import zlib

import numpy as np

from baserate.datasets.common import limits
from baserate.datasets.errors import InputError


def load_arrays(name: str, data: bytes) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            limits.check_memory(sum(info.file_size for info in archive.infolist()), name, None)
        with np.load(io.BytesIO(data), allow_pickle=False) as file:
            return dict(file)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{name} is damaged: {error}.") from error
    except (ValueError, MemoryError) as error:
        raise InputError(
            f"{name} is damaged, or holds Python objects, which could run code. Save plain arrays."
        ) from error
