"""The wire format behind `dumps`, `save` and channels; docs/format.md has it byte for byte.

A message is a head, which describes the value and holds its small payloads, followed by the
large payloads. Padding is part of the pieces, so a transport only moves bytes. To send:

    message = encode(value)
    for piece in (message.head, *message.buffers):
        write(piece)

To receive straight into the memory that the value will own:

    prefix = read(PREFIX_SIZE)
    head_size, total_size = read_prefix(prefix, max_size)
    decoder = Decoder(prefix + read(head_size - PREFIX_SIZE))
    for buffer in decoder.buffers:
        read_into(buffer)
    value = decoder.finish()

A message that is already whole in memory goes to `loads`. A file travels as a `bytes` value: send
`bytes_head(size)` and then its contents, and recognise such a message with `bytes_length(head)`.
"""

from .decoder import Decoder, bytes_length, loads
from .encoder import Encoded, bytes_head, dumps, encode
from .files import load, save
from .layout import MAX_DEPTH, MAX_SIZE, MAX_VALUES, PREFIX_SIZE, VERSION, read_prefix

__all__ = [
    "MAX_DEPTH",
    "MAX_SIZE",
    "MAX_VALUES",
    "PREFIX_SIZE",
    "VERSION",
    "Decoder",
    "Encoded",
    "bytes_head",
    "bytes_length",
    "dumps",
    "encode",
    "load",
    "loads",
    "read_prefix",
    "save",
]
