"""Usage: cudnn_description.py LIBCUDNN. Tells cuDNN's own description of the first card, if it has such a thing."""

import ctypes
import json
import sys
from ctypes import byref, c_int32, c_int64, c_void_p

from figures import tell
from nvidia_libraries import CallFailed, Library

DEVICE_PROPERTIES = 38
DEVICE_ID, JSON_REPRESENTATION = 2700, 2702
INT32, CHAR = 23, 24


def description(cudnn: Library, properties: c_void_p, attribute: int, kind: int, count: int, value: object) -> object:
    """Of the card that this attribute names."""
    cudnn.call("cudnnBackendSetAttribute", properties, attribute, kind, c_int64(count), value)
    cudnn.call("cudnnBackendFinalize", properties)
    text, length = ctypes.create_string_buffer(1 << 16), c_int64()
    cudnn.call(
        "cudnnBackendGetAttribute", properties, JSON_REPRESENTATION, CHAR, c_int64(len(text)), byref(length), text
    )
    return json.loads(text.value)


def new_properties(cudnn: Library) -> c_void_p:
    properties = c_void_p()
    cudnn.call("cudnnBackendCreateDescriptor", DEVICE_PROPERTIES, byref(properties))
    return properties


def main() -> None:
    cudnn = Library(sys.argv[1])
    tell(cudnn=ctypes.CDLL(sys.argv[1]).cudnnGetVersion())
    try:
        properties = new_properties(cudnn)
    except CallFailed:
        return
    tell(description=description(cudnn, properties, DEVICE_ID, INT32, 1, byref(c_int32(0))))


if __name__ == "__main__":
    main()
