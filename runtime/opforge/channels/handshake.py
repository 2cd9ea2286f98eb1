"""Both ends prove the secret, and settle on TLS, before anything else is read.

The server sends a greeting; the client, its own greeting and its proof; the server, its proof.
A proof covers its maker's role and both greetings. So it cannot be reflected or replayed, and
nobody can alter a request for TLS. A stranger who connects sees nothing made from the secret.
"""

import hmac
import secrets
import socket
import struct
from typing import Literal

from .errors import AuthenticationError, ProtocolError

_MAGIC = b"opforge channel"
_VERSION = 1
_GREETING = struct.Struct("<15sB?32s")  # magic, version, whether it requires TLS, nonce
_PROOF_SIZE = 32
_SHORTEST_SECRET = 16

ANSWER_SIZE = _GREETING.size + _PROOF_SIZE
REJECTION = bytes(_PROOF_SIZE)


def secret_bytes(secret: bytes | str) -> bytes:
    if not isinstance(secret, bytes | bytearray | str):
        raise TypeError(f"the secret must be bytes or str, not {type(secret).__name__}")
    key = secret.encode(errors="surrogateescape") if isinstance(secret, str) else bytes(secret)
    if len(key) < _SHORTEST_SECRET:
        raise ValueError(f"the secret must have at least {_SHORTEST_SECRET} bytes")
    return key


def greeting(tls: bool) -> bytes:
    return _GREETING.pack(_MAGIC, _VERSION, tls, secrets.token_bytes(32))


def judge_client(key: bytes, ours: bytes, answer: bytes) -> tuple[bytes, bool] | None:
    """The server's proof and whether TLS follows, or None if the client's proof is false."""
    theirs, proof = answer[: _GREETING.size], answer[_GREETING.size :]
    if not hmac.compare_digest(proof, _proof(key, b"client", ours + theirs)):
        return None
    return _proof(key, b"server", ours + theirs), _requires_tls(ours) or _requires_tls(theirs)


def greet_server(sock: socket.socket, peer: str, key: bytes, tls: bool) -> bool:
    """The client's whole part. Returns whether TLS follows."""
    theirs, ours = _read(sock, peer, _GREETING.size), greeting(tls)
    magic, version, _, _ = _GREETING.unpack(theirs)
    if magic != _MAGIC:
        raise ProtocolError(f"{peer} is not an opforge listener")
    if version != _VERSION:
        raise ProtocolError(f"{peer} speaks version {version} of the protocol, not {_VERSION}")
    sock.sendall(ours + _proof(key, b"client", theirs + ours))
    proof = _read(sock, peer, _PROOF_SIZE)
    if not hmac.compare_digest(proof, _proof(key, b"server", theirs + ours)):
        raise AuthenticationError(f"{peer} does not hold the same secret")
    return tls or _requires_tls(theirs)


def _proof(key: bytes, role: Literal[b"client", b"server"], greetings: bytes) -> bytes:
    return hmac.digest(key, role + greetings, "sha256")


def _requires_tls(greeting: bytes) -> bool:
    return bool(_GREETING.unpack(greeting)[2])


def _read(sock: socket.socket, peer: str, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (part := sock.recv(size - len(data))):
            raise ConnectionError(f"{peer} hung up before proving the secret")
        data += part
    return data
