"""Patients' names and DICOM ids as pseudonyms, by which a project groups one patient's cases.

A pseudonym is a keyed hash. The key is random, lies in the project's record, and is in no export,
so an exported table can't be matched against a list of ids, nor against another project's.
"""

import hmac
import secrets

from ecbm_core.schema import Spec
from ecbm_core.store.project import ProjectStore

_SECTION = "patients"  # of the project's settings


class _Key(Spec):
    salt: str = ""


def pseudonym(project: ProjectStore, patient_id: str, kind: str = "DICOM patient") -> str:
    """Within a transaction: return the name of a patient's group; by default in the form of
    `PSEUDONYM`."""
    key = project.settings.get(_SECTION, _Key)
    if not key.salt:
        key = _Key(salt=secrets.token_hex(16))
        project.settings.put(_SECTION, key)
    digest = hmac.digest(key.salt.encode(), patient_id.encode(errors="replace"), "sha256")
    return f"{kind} {digest.hex()[:10]}"
