"""The file: a ZIP archive of one JSON document and `.npy` arrays."""

import contextlib
import io
import json
import os
import secrets
import shutil
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from dimred._core import DimredWarning
from dimred._storage._decode import Decoder, Unusable
from dimred._storage._encode import as_stored, encode
from dimred._storage._versions import current_version, migrated

_CONTENTS = "dimred.json"
_NAME_AT = 30  # bytes: where a ZIP archive has the name of its first member

# What the readers of ZIP, JSON and `.npy`, and the decoder, raise on bytes that `save` did not write.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, LookupError, AttributeError, TypeError, ValueError)


def save(path: str | os.PathLike[str], result: Any) -> None:
    """Write a result to one file, which `load` reads in this release and every later one.

    The file appears whole or not at all, so a failure leaves an older one as it was. It holds no pickle and no code:
    of the user's own functions and modules it has the names, the fields and the parameters.

    Args:
        path: Where to write. No suffix is added; `.dimred` is the custom.
        result: A fit or any other result, batched or not; or tuples, lists and dictionaries of results, arrays, random
            keys and plain values.

    >>> import dimred, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(f"{folder}/fit.dimred", dimred.pca([[0.0, 0.0], [6.0, 8.0]], 1))
    ...     load(f"{folder}/fit.dimred").mean.tolist()
    [3.0, 4.0]
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"`path` must be a path, but is a {type(path).__name__}. The call is `save(path, result)`.")
    tree, arrays = encode(result)
    contents = json.dumps({"version": current_version(), "result": tree}, allow_nan=False, separators=(",", ":"))
    with _replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        # A `ZipInfo` has a fixed date, so one result always gives the same bytes.
        archive.writestr(zipfile.ZipInfo(_CONTENTS), contents, zipfile.ZIP_DEFLATED)
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=array.nbytes > 2**30) as member:
                np.lib.format.write_array(member, as_stored(array), allow_pickle=False)


def load(path: str | os.PathLike[str], *, like: Any = None) -> Any:
    """Read what `save` wrote. Nothing in the file is run, and only dimred's own classes are built from it.

    Without float64 enabled, a float64 result is rounded to float32 with a warning, or refused if that would ruin it.

    Args:
        path: The file.
        like: For a result that holds the user's own kernel, metric, module or penalty class: any result made with the
            same code, such as a fit to a few rows or of 0 epochs. Only the code is taken from it. An optimiser, and a
            function that serves as noise or as a penalty, need it only if the fit is to be resumed.

    Raises:
        ValueError: If the file is damaged, foreign or from a newer release, or if `like` lacks code that it needs.
    """
    name = repr(os.fspath(path))
    with open(path, "rb") as file:
        try:
            with _archive(file) as archive:
                decoder = Decoder(lambda number: _array(archive, number))
                result = decoder.decode(_tree(archive), like)
        except Unusable as error:
            raise ValueError(f"Cannot load {name}: {error}") from None
        except (*_DAMAGE, OSError) as error:
            raise ValueError(f"Cannot load {name}: it is truncated or damaged ({error}).") from error
    if decoder.rounded:
        message = f"{name} was saved in float64 and is rounded to float32. To keep it exact, set `JAX_ENABLE_X64=1`."
        warnings.warn(message, DimredWarning, stacklevel=2)
    return result


@contextlib.contextmanager
def _replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path`, or of what that links to, once all of it is on the disk."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"`path` must name a file, but {os.fspath(path)!r} is a folder or a device.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {os.fspath(path)!r}: there is no folder {str(target.parent)!r}.")
    draft = target.with_name(f".dimred-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def _archive(file: IO[bytes]) -> zipfile.ZipFile:
    """Open the archive. Its start tells a damaged file of ours from a foreign one."""
    head = file.read(_NAME_AT + len(_CONTENTS))
    if not head:
        raise Unusable("it is empty.")
    if b"PK\3\4".startswith(head[:4]) and _CONTENTS.encode().startswith(head[_NAME_AT:]):
        return zipfile.ZipFile(file)
    if zipfile.is_zipfile(file) and _CONTENTS in (archive := zipfile.ZipFile(file)).namelist():
        return archive  # unpacked and packed again, in another order
    raise Unusable("it was not written by `dimred.save`." + " It looks like a pickle." * head.startswith(b"\x80"))


def _tree(archive: zipfile.ZipFile) -> Any:
    contents = json.loads(archive.read(_CONTENTS))
    version = contents["version"]
    if type(version) is not int or version < 1:
        raise ValueError(f"its version is {version!r}")
    if version > current_version():
        raise Unusable(f"it has format {version}, and this release reads up to {current_version()}. Upgrade dimred.")
    return migrated(contents["result"], version)


def _array(archive: zipfile.ZipFile, number: int) -> np.ndarray:
    # Read whole, so that its checksum is tested before its header is believed.
    array = np.lib.format.read_array(io.BytesIO(archive.read(f"{number}.npy")), allow_pickle=False)
    return array.astype(array.dtype.newbyteorder("="), copy=False)
