"""Renames the operators in a saved pipeline, because DALI 2 added a leading underscore to internal operators' names."""

from __future__ import annotations

from typing import Callable, Iterator

#: The protobuf field numbers of a pipeline's operators, and an operator's name.
_OPERATOR, _NAME = 5, 1
_VARINT, _WITH_LENGTH = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def with_known_operators(pipeline: bytes, is_known: Callable[[str], bool]) -> bytes:
    """Gives a serialised pipeline the names that the installed DALI has. A damaged one is left for DALI to refuse."""

    def rename(written: bytes) -> bytes:
        name = written.decode()
        other = name[1:] if name.startswith("_") else f"_{name}"
        return other.encode() if not is_known(name) and is_known(other) else written

    try:
        return _rewrite(pipeline, _OPERATOR, lambda operator: _rewrite(operator, _NAME, rename))
    except (IndexError, KeyError, UnicodeDecodeError):
        return pipeline


def _rewrite(message: bytes, number: int, change: Callable[[bytes], bytes]) -> bytes:
    """Changes one field of a protocol buffer, and keeps every other byte."""
    pieces = []
    for key, start, content, end in _fields(message):
        if key == number << 3 | _WITH_LENGTH:
            changed = change(message[content:end])
            pieces += [_to_varint(key), _to_varint(len(changed)), changed]
        else:
            pieces.append(message[start:end])
    return b"".join(pieces)


def _fields(message: bytes) -> Iterator[tuple[int, int, int, int]]:
    """Yields each field's key, followed by the offsets of its start, its content and its end."""
    start = 0
    while start < len(message):
        key, content = _read_varint(message, start)
        if key & 7 == _WITH_LENGTH:
            size, content = _read_varint(message, content)
            end = content + size
        else:
            end = _read_varint(message, content)[1] if key & 7 == _VARINT else content + _FIXED_SIZES[key & 7]
        if end > len(message):
            raise IndexError(end)
        yield key, start, content, end
        start = end


def _read_varint(data: bytes, position: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value |= (data[position] & 0x7F) << shift
        position, shift = position + 1, shift + 7
        if data[position - 1] < 0x80:
            return value, position


def _to_varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _to_varint(value >> 7)
