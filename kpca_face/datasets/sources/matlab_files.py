"""The variables of MATLAB files up to version 7: their size before they are loaded, and their conversion to arrays."""

import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io.matlab import MatlabFunction, MatlabOpaque
from scipy.sparse import issparse

from kpca_face.datasets.inference.array_layouts import NamedArrays

HEADER_BYTES = 128
LITTLE_ENDIAN_INDICATOR = b"IM"  # It ends the header.
COMPRESSED_TYPE = 15  # miCOMPRESSED
COMPRESSED_PREFIX_BYTES = 4096  # This covers the Huffman tables that precede the first decompressed byte.


def count_unpacked_bytes(path: Path) -> int:
    """Return the decompressed size of the variables in a file of version 5 to 7, from the tag of each.

    SciPy's `whosmat` fails on a string or a table, and does not count the content of a cell array or a struct.
    """
    byte_count = 0
    with path.open("rb") as stream:
        is_little_endian = stream.read(HEADER_BYTES).endswith(LITTLE_ENDIAN_INDICATOR)
        tag_format = struct.Struct("<II" if is_little_endian else ">II")
        while tag := stream.read(tag_format.size):
            data_type, length = tag_format.unpack(tag)
            next_position = stream.tell() + length
            if data_type == COMPRESSED_TYPE:
                inner_tag = zlib.decompressobj().decompress(stream.read(COMPRESSED_PREFIX_BYTES), tag_format.size)
                _, length = tag_format.unpack(inner_tag)
            byte_count += length
            stream.seek(next_position)
    return byte_count


def count_dense_bytes(value: Any) -> int:
    """Return the size of the sparse matrices in `value`, and in its cells and fields, after conversion to arrays."""
    if issparse(value):
        row_count, column_count = value.shape
        return int(row_count * column_count * value.dtype.itemsize)
    if not isinstance(value, np.ndarray) or not value.dtype.hasobject:
        return 0
    if value.dtype.names:
        return sum(count_dense_bytes(value[field]) for field in value.dtype.names)
    return sum(map(count_dense_bytes, value.flat))


def convert_variables(variables: dict[str, Any], prefix: str = "") -> tuple[NamedArrays, list[str]]:
    """Return the arrays in `variables`, which `loadmat` has read, and the names of the objects that are omitted.

    A struct field is named `struct.field`, after `prefix`. The field of a struct array becomes a cell array.
    """
    arrays: NamedArrays = {}
    object_names = []
    for name, value in variables.items():
        if _is_object(value):
            object_names.append(prefix + name)
        elif isinstance(value, np.ndarray) and value.dtype.names:
            fields = {field: value[field].item() if value.size == 1 else value[field] for field in value.dtype.names}
            field_arrays, field_object_names = convert_variables(fields, f"{prefix}{name}.")
            arrays |= field_arrays
            object_names += field_object_names
        else:
            arrays[prefix + name] = _convert_value(value)
    return arrays, object_names


def _is_object(value: Any) -> bool:
    """Return whether `value` is a function handle or an object such as a string or a table, or has one in a cell."""
    if isinstance(value, MatlabOpaque | MatlabFunction):
        return True
    return isinstance(value, np.ndarray) and value.dtype == object and any(map(_is_object, value.flat))


def _convert_value(value: Any) -> Any:
    """Return `value` as a dense array, or a cell array as a list of such values."""
    if value is None:  # This is the content of a struct without fields.
        return np.empty(0)
    array = value.toarray() if issparse(value) else np.asarray(value)
    if array.dtype == object:
        return [_convert_value(cell) for cell in array.ravel()]
    return array
