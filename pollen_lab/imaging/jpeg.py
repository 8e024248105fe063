"""Finds damage in a JPEG without decoding it. Decoders pass over most of it, and paint grey or streaks instead."""

import re

_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # anything but escaped data, restart markers and padding
_END = b"\xff\xd9"
_SCAN = b"\xff\xda"
_BETWEEN_SCANS = (_SCAN, b"\xff\xc4", b"\xff\xdb", b"\xff\xdd")
# With the usual code table, a run of zeros spells a pattern that no picture has. Other tables spell blank areas so.
_STANDARD_TABLE = bytes.fromhex("0002010303020403050504040000017d")
_TABLES_WITHIN = 1024  # bytes before the scan
_WIPED = bytes(128)


def require_intact(data: bytes) -> None:
    scan_start = _first_scan(data)
    marker = _MARKER.search(data, scan_start)
    if marker is None or data.rfind(_END, marker.start()) < 0:
        raise ValueError("the file is cut short")
    usual_table = data.find(_STANDARD_TABLE, max(0, scan_start - _TABLES_WITHIN), scan_start) >= 0
    wiped = usual_table and data.find(_WIPED, scan_start, marker.start()) >= 0
    if wiped or marker[0] not in (_END, *_BETWEEN_SCANS):
        raise ValueError("part of the picture is overwritten")


def _first_scan(data: bytes) -> int:
    """Steps over the header's segments, one of which may hold a whole JPEG thumbnail."""
    position = 2
    while marker := _MARKER.search(data, position):
        position = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        if marker[0] == _SCAN:
            return position
    return len(data)
