"""The tables of a project's record, in format 3. Never edit a released format: add a migration.

Questions and values are given by their ids in the form, and times in ISO 8601.
"""

import sqlite3

FORMAT = 3
RECORD = "record.sqlite"
NAME = "name.txt"  # apart from the record, so that a project is known even if that is damaged
BACKUPS = "backups"
BEFORE_UPGRADE = "before-upgrade"  # in the home: the files of an earlier format

_CASE = "case_number INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE"
_IMAGE = "image TEXT NOT NULL REFERENCES images ON DELETE CASCADE"
# A person may read a case more than once, as when blind and then assisted.
_READER = "reviewer TEXT NOT NULL, reading INTEGER NOT NULL DEFAULT 1"

_SCRIPT = f"""
CREATE TABLE project (  -- one row
    created TEXT NOT NULL,
    form TEXT NOT NULL,  -- JSON
    settings TEXT NOT NULL DEFAULT '{{}}',  -- JSON, with a section for each feature
    last_case INTEGER NOT NULL DEFAULT 0,
    cases INTEGER NOT NULL DEFAULT 0,  -- how many there are
    revision INTEGER NOT NULL DEFAULT 1
);
CREATE TABLE models (
    number INTEGER PRIMARY KEY,
    at TEXT NOT NULL, name TEXT NOT NULL, version TEXT NOT NULL, folder TEXT NOT NULL,
    is_learned INTEGER NOT NULL, edition INTEGER NOT NULL
);
CREATE TABLE imports (  -- files or tables that were added in one step
    number INTEGER PRIMARY KEY, at TEXT NOT NULL, person TEXT NOT NULL, plan TEXT NOT NULL
);
CREATE TABLE images (
    id TEXT PRIMARY KEY,
    pixel_width_mm REAL, pixel_height_mm REAL,
    pixels TEXT,  -- JSON: the depth, channels and windows of an image that is not 8-bit RGB
    checksum INTEGER  -- the CRC-32 of a stored JPEG; a PNG carries its own
) WITHOUT ROWID;
CREATE TABLE names (  -- every name that an image has been added under
    {_IMAGE}, name TEXT NOT NULL, stem TEXT NOT NULL, PRIMARY KEY (image, name)
) WITHOUT ROWID;
CREATE INDEX names_stem ON names (stem);
CREATE TABLE masks ({_IMAGE}, mask TEXT NOT NULL, PRIMARY KEY (image, mask)) WITHOUT ROWID;
CREATE INDEX masks_mask ON masks (mask);

CREATE TABLE cases (
    number INTEGER PRIMARY KEY,
    {_IMAGE},  -- of its first view
    box TEXT NOT NULL,  -- JSON; null for the whole image
    origin TEXT NOT NULL,
    name TEXT NOT NULL,
    folded_name TEXT NOT NULL,  -- for searching
    added TEXT NOT NULL,
    group_name TEXT,
    split TEXT,
    reference,  -- the id of a class, or a table's text that named none
    columns TEXT NOT NULL,  -- JSON
    editions TEXT NOT NULL,  -- JSON
    import INTEGER,
    revision INTEGER NOT NULL,  -- the project's, when the case or anything said of it last changed
    model_split TEXT,  -- in the training of the model that is in use; `split` is a table's
    UNIQUE (image, box)
);
CREATE INDEX cases_revision ON cases (revision);
CREATE INDEX cases_name ON cases (folded_name);
CREATE INDEX cases_group ON cases (group_name) WHERE group_name IS NOT NULL;
CREATE TRIGGER case_added AFTER INSERT ON cases BEGIN UPDATE project SET cases = cases + 1; END;
CREATE TRIGGER case_deleted AFTER DELETE ON cases BEGIN UPDATE project SET cases = cases - 1; END;
CREATE TABLE views (  -- of a case, after its first
    {_CASE}, position INTEGER NOT NULL, {_IMAGE}, box TEXT NOT NULL,
    PRIMARY KEY (case_number, position)
) WITHOUT ROWID;
CREATE INDEX views_image ON views (image);

CREATE TABLE reviews (
    id INTEGER PRIMARY KEY, {_CASE}, {_READER},
    at TEXT NOT NULL,
    flagged INTEGER NOT NULL,
    skipped INTEGER NOT NULL,
    crop TEXT NOT NULL,  -- JSON
    note TEXT NOT NULL,
    acceptance TEXT,  -- JSON, with the values
    UNIQUE (case_number, reviewer, reading)
);
CREATE INDEX reviews_reviewer ON reviews (reviewer);
CREATE TABLE answers (
    review INTEGER NOT NULL REFERENCES reviews ON DELETE CASCADE,
    question INTEGER NOT NULL,
    value,  -- null is "can't tell"; untyped, so that it can also be a number or a list of ids
    at TEXT NOT NULL,
    seconds REAL,
    saw_model INTEGER,
    reason TEXT NOT NULL,
    chance REAL,
    model_version TEXT NOT NULL,
    predicted,
    predicted_probability REAL,
    earlier,
    given_as TEXT NOT NULL,  -- JSON: the question's and the value's names at that time
    import INTEGER,
    PRIMARY KEY (review, question)
) WITHOUT ROWID;
CREATE TABLE steps (  -- what undo and redo walk along
    {_CASE}, {_READER}, number INTEGER NOT NULL,
    undone INTEGER NOT NULL, what TEXT NOT NULL, key TEXT NOT NULL, change TEXT NOT NULL,
    PRIMARY KEY (case_number, reviewer, reading, number)
);
CREATE TABLE log (
    {_CASE}, number INTEGER NOT NULL, {_READER},
    at TEXT NOT NULL,
    action TEXT NOT NULL,
    concept TEXT,  -- this, `value` and `predicted` are names
    value TEXT,
    model_version TEXT NOT NULL,
    predicted TEXT,
    predicted_probability REAL,
    key TEXT,
    change TEXT,  -- JSON; null for an entry of format 1
    PRIMARY KEY (case_number, number)
);
CREATE TRIGGER log_no_update BEFORE UPDATE ON log
    BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;
CREATE TRIGGER log_no_delete BEFORE DELETE ON log
    WHEN EXISTS (SELECT 1 FROM cases WHERE number = OLD.case_number)
    BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;
CREATE TABLE receipts (  -- so that an action that is sent twice counts once
    key TEXT PRIMARY KEY, result TEXT NOT NULL
) WITHOUT ROWID;
CREATE TABLE holds (  -- a question that has been put to somebody, or with 0 a case they have open
    {_CASE}, question INTEGER NOT NULL, tab TEXT NOT NULL,
    reviewer TEXT NOT NULL, reason TEXT NOT NULL, until TEXT NOT NULL, place INTEGER NOT NULL,
    chance REAL, model_version TEXT NOT NULL, predicted, predicted_probability REAL,
    PRIMARY KEY (case_number, question, tab)
) WITHOUT ROWID;
CREATE TABLE examples (  -- pictures that show reviewers what a value looks like
    number INTEGER PRIMARY KEY, picture BLOB NOT NULL
);

CREATE TABLE assignments (  -- a case that a reader is to read, and its place in their order
    {_CASE}, {_READER}, position INTEGER NOT NULL, seconds REAL, finished TEXT,
    PRIMARY KEY (case_number, reviewer, reading)
) WITHOUT ROWID;
CREATE INDEX assignments_order ON assignments (reviewer, reading, position);
CREATE TABLE adjudications (  -- a dispute's settlement; the latest counts
    {_CASE}, question INTEGER NOT NULL, at TEXT NOT NULL,
    adjudicator TEXT NOT NULL, value, note TEXT NOT NULL,
    PRIMARY KEY (case_number, question, at)
) WITHOUT ROWID;
PRAGMA user_version = {FORMAT};
"""


def create_tables(connection: sqlite3.Connection) -> None:
    connection.executescript(f"BEGIN; {_SCRIPT} COMMIT;")
