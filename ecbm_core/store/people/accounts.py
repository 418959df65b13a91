"""Accounts and their keys, in the home's `people.sqlite`.

A key is an invitation, a session or an API token. Only its SHA-256 is stored, which is its id, so
the file lets nobody in.
"""

import hashlib
import secrets
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from ecbm_core.errors import DataError, MissingError
from ecbm_core.records.names import person_key, reviewer_name
from ecbm_core.storage.database import connect, explained
from ecbm_core.storage.paths import home

KeyKind = Literal["invitation", "session", "token"]
SHARING = "ECBM_SHARING"  # in the environment of an app that people sign in to by a link
_DAY = 24 * 3600
DAYS: dict[KeyKind, int] = {"invitation": 7, "session": 30, "token": 365}  # that each lasts
OPENID_HOURS = 24
_KEPT_DAYS = 60  # after its end; longer than the cookie of an OpenID login lasts
_SCRIPT = """
CREATE TABLE IF NOT EXISTS accounts (
    folded TEXT PRIMARY KEY, name TEXT NOT NULL, is_lead INTEGER NOT NULL DEFAULT 0,
    issuer TEXT, subject TEXT, UNIQUE (issuer, subject)
);
CREATE TABLE IF NOT EXISTS keys (
    id TEXT PRIMARY KEY, account TEXT NOT NULL REFERENCES accounts, kind TEXT NOT NULL,
    made REAL NOT NULL, until REAL NOT NULL
);
CREATE TABLE IF NOT EXISTS server (address TEXT NOT NULL);
PRAGMA user_version = 1;
"""


class Account(NamedTuple):
    name: str
    is_lead: bool


class Key(NamedTuple):
    id: str
    name: str  # its account's
    kind: KeyKind
    made: float
    until: float


def id_of(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Accounts:
    """The accounts of one home. Threads can share it."""

    def __init__(self, folder: Path | None = None) -> None:
        self._path = (folder or home()) / "people.sqlite"
        self._connection, self._lock = connect(self._path), threading.Lock()
        with explained(self._path):
            self._connection.executescript(_SCRIPT)

    def close(self) -> None:
        self._connection.close()

    def _read(self, sql: str, *parameters: object) -> list[tuple]:
        with self._lock, explained(self._path):
            return self._connection.execute(sql, parameters).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._lock, explained(self._path), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield self._connection

    def all(self) -> list[Account]:
        rows = self._read("SELECT name, is_lead FROM accounts ORDER BY folded")
        return [Account(name, bool(is_lead)) for name, is_lead in rows]

    def find(self, name: str) -> Account | None:
        rows = self._read("SELECT name, is_lead FROM accounts WHERE folded = ?", person_key(name))
        return Account(rows[0][0], bool(rows[0][1])) if rows else None

    def has_lead(self) -> bool:
        return bool(self._read("SELECT 1 FROM accounts WHERE is_lead LIMIT 1"))

    def invite(self, name: str, *, as_lead: bool = False) -> str:
        """Return the secret of a new invitation, which takes the place of this person's earlier
        ones. Make their account if they have none."""
        name = reviewer_name(name)
        with self._writing() as db:
            db.execute(
                "INSERT INTO accounts (folded, name, is_lead) VALUES (?, ?, ?) "
                "ON CONFLICT (folded) DO UPDATE SET is_lead = max(is_lead, excluded.is_lead)",
                (person_key(name), name, as_lead),
            )
            sql = "DELETE FROM keys WHERE account = ? AND kind = 'invitation'"
            db.execute(sql, (person_key(name),))
            return _new_key(db, person_key(name), "invitation")

    def accept(self, invitation: str) -> str:
        """Use an invitation up, and return the secret of a new session."""
        sql = (
            "DELETE FROM keys WHERE id = ? AND kind = 'invitation' AND until > ? RETURNING account"
        )
        with self._writing() as db:
            if rows := db.execute(sql, (id_of(invitation), time.time())).fetchall():
                return _new_key(db, rows[0][0], "session")
        raise DataError("This link is used, expired or incomplete. Ask for a new one.")

    def new_token(self, name: str) -> str:
        """Return the secret of a new API token."""
        if not self.find(name):
            raise MissingError(f"Nobody named '{name}' has an account.")
        with self._writing() as db:
            return _new_key(db, person_key(name), "token")

    def session_for_login(
        self, issuer: str, subject: str, at: float, name: str, *, is_verified: bool
    ) -> str:
        """Return the id of the session for an OpenID login that was made `at` this time.

        A newcomer's account is called `name`. Only a verified address takes over what stands under
        it: the account of an invitation, or answers in a project.
        """
        session = id_of(repr((issuer, subject, at)))
        if self._read("SELECT 1 FROM keys WHERE id = ?", session):
            return session
        own = "SELECT folded FROM accounts WHERE issuer = ? AND subject = ?"
        claim = (
            "INSERT INTO accounts (folded, name, issuer, subject) VALUES (?, ?, ?, ?) "
            "ON CONFLICT (folded) DO UPDATE SET issuer = excluded.issuer, "
            "subject = excluded.subject WHERE issuer IS NULL"
        )
        distinct = f"{name[:200]} ({id_of(repr((issuer, subject)))[:12]})"
        with self._writing() as db:
            for each in (name, distinct) if is_verified else (distinct,):
                if not db.execute(own, (issuer, subject)).fetchall():
                    db.execute(claim, (person_key(each), reviewer_name(each), issuer, subject))
            ((account,),) = db.execute(own, (issuer, subject)).fetchall()
            db.execute(
                "INSERT OR IGNORE INTO keys VALUES (?, ?, 'session', ?, ?)",
                (session, account, at, at + OPENID_HOURS * 3600),
            )
        return session

    def holder(self, key_id: str, kind: KeyKind) -> Account | None:
        """Return whose key this is; None if there is none, or it has ended."""
        sql = (
            "SELECT name, is_lead FROM keys JOIN accounts ON account = folded "
            "WHERE id = ? AND kind = ? AND until > ?"
        )
        rows = self._read(sql, key_id, kind, time.time())
        return Account(rows[0][0], bool(rows[0][1])) if rows else None

    def live_keys(self) -> list[Key]:
        """Return the keys that have not ended, in the order of their accounts."""
        sql = (
            "SELECT id, name, kind, made, until FROM keys JOIN accounts ON account = folded "
            "WHERE until > ? ORDER BY folded, made"
        )
        return [Key(*row) for row in self._read(sql, time.time())]

    def end(self, key_id: str) -> None:
        with self._writing() as db:
            db.execute("UPDATE keys SET until = min(until, ?) WHERE id = ?", (time.time(), key_id))

    @property
    def address(self) -> str:
        """The URL at which the app was last shared; empty if it never was."""
        return next((address for (address,) in self._read("SELECT address FROM server")), "")

    def keep_address(self, address: str) -> None:
        with self._writing() as db:
            db.execute("DELETE FROM server")
            db.execute("INSERT INTO server VALUES (?)", (address,))


def _new_key(db: sqlite3.Connection, account: str, kind: KeyKind) -> str:
    secret, now = secrets.token_urlsafe(32), time.time()
    db.execute("DELETE FROM keys WHERE until < ?", (now - _KEPT_DAYS * _DAY,))
    row = id_of(secret), account, kind, now, now + DAYS[kind] * _DAY
    db.execute("INSERT INTO keys VALUES (?, ?, ?, ?, ?)", row)
    return secret
