"""A shared server's own certificate, for when it is given none."""

import ipaddress
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ecbm_core.storage.files import write_file
from ecbm_core.storage.paths import home, make_folder

_LASTS = timedelta(days=397)  # the most that every browser takes
_RENEWED_BEFORE = timedelta(days=30)


class Certificate(NamedTuple):
    file: Path  # with its private key too
    fingerprint: str  # SHA-256, as a browser shows it


def _as_name(host: str) -> x509.GeneralName:
    with suppress(ValueError):
        return x509.IPAddress(ipaddress.ip_address(host))
    return x509.DNSName(host.encode("idna").decode())


def own_certificate(hosts: Collection[str]) -> Certificate:
    """Return the home's self-signed certificate. It is made anew only if it lacks one of these
    hosts or will soon expire, since every browser must then accept it again."""
    file, names = home() / "certificate" / "server.pem", {_as_name(host) for host in hosts}
    with suppress(OSError, ValueError, x509.ExtensionNotFound):
        kept = x509.load_pem_x509_certificate(file.read_bytes())
        listed = kept.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        if names <= set(listed) and kept.not_valid_after_utc > datetime.now(UTC) + _RENEWED_BEFORE:
            return _described(file, kept)
    key, start = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC) - timedelta(days=1)
    own = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "ECBM")])
    made = (
        x509.CertificateBuilder(own, own, key.public_key(), x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + _LASTS)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.SERVER_AUTH]), False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    make_folder(file.parent)
    file.parent.chmod(0o700)
    write_file(file, made.public_bytes(pem) + private)
    return _described(file, made)


def _described(file: Path, certificate: x509.Certificate) -> Certificate:
    return Certificate(file, certificate.fingerprint(hashes.SHA256()).hex(":").upper())
