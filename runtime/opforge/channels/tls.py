"""Mutual TLS in which the only trusted authority is derived from the secret."""

import hmac
import secrets
import ssl
import tempfile
from datetime import datetime

try:
    from cryptography import x509
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.x509.oid import ExtendedKeyUsageOID
except ImportError as error:
    raise ImportError(
        "a channel off loopback needs TLS, and so the package `cryptography`: "
        "install opforge's `tls` extra"
    ) from error

_AUTHORITY = "opforge authority"
_PEM = serialization.Encoding.PEM


def context(secret: bytes, server_side: bool) -> ssl.SSLContext:
    authority = Ed25519PrivateKey.from_private_bytes(
        hmac.digest(secret, _AUTHORITY.encode(), "sha256")
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server_side else ssl.PROTOCOL_TLS_CLIENT)
    tls.minimum_version = ssl.TLSVersion.TLSv1_3
    tls.check_hostname = False  # the secret is the identity
    tls.verify_mode = ssl.CERT_REQUIRED
    if server_side:
        tls.num_tickets = 0
    root = _certificate(_AUTHORITY, authority, authority, x509.BasicConstraints(True, 0))
    tls.load_verify_locations(cadata=root.decode())

    key = Ed25519PrivateKey.generate()
    roles = ExtendedKeyUsageOID
    role = x509.ExtendedKeyUsage([roles.SERVER_AUTH if server_side else roles.CLIENT_AUTH])
    # `ssl` loads keys only from files, so this one is encrypted on its way through.
    password = secrets.token_hex(32).encode()
    encryption = serialization.BestAvailableEncryption(password)
    with tempfile.NamedTemporaryFile() as file:
        file.write(key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, encryption))
        file.write(_certificate("opforge peer", key, authority, role))
        file.flush()
        tls.load_cert_chain(file.name, password=password)
    return tls


def _certificate(
    subject: str, key: Ed25519PrivateKey, authority: Ed25519PrivateKey, use: x509.ExtensionType
) -> bytes:
    """It is valid at any date, so that clocks need not agree."""
    builder = x509.CertificateBuilder(
        issuer_name=x509.Name.from_rfc4514_string(f"CN={_AUTHORITY}"),
        subject_name=x509.Name.from_rfc4514_string(f"CN={subject}"),
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=datetime(1960, 1, 1),
        not_valid_after=datetime(9999, 12, 31),
    )
    return builder.add_extension(use, critical=True).sign(authority, None).public_bytes(_PEM)
