"""The tables of format 2. Never edit a released format: add a migration.

Every table is keyed by its project, and a case by its number within it. So a project moves to
another home by copying its rows under a new id.
"""

import sqlite3

FORMAT = 2

# In an order that satisfies their references. `counts` is not listed: triggers fill it.
PROJECT_TABLES = (
    "models", "images", "names", "masks", "cases", "marks", "features", "reviews", "answers",
    "steps", "log", "asks", "assignments", "adjudications", "receipts", "examples", "estimates",
)  # fmt: skip

_PROJECT = "project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE"
_CASE = "project INTEGER NOT NULL, case_number INTEGER NOT NULL"
_OF_CASE = "FOREIGN KEY (project, case_number) REFERENCES cases (project, number) ON DELETE CASCADE"
_OF_IMAGE = "FOREIGN KEY (project, image) REFERENCES images ON DELETE CASCADE"
# A person may read a case more than once, as when blind and then assisted.
_READER = "reviewer TEXT NOT NULL, reading INTEGER NOT NULL DEFAULT 1"
# Whether an answer was given with a prediction in view. Where none existed, none was seen.
SAW_MODEL = "coalesce(saw_model, iif(model_version = '', 0, NULL))"

_STATEMENTS = (
    """CREATE TABLE projects (
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL UNIQUE,
        model_folder TEXT UNIQUE,  -- by which `ecbm queue` finds it, for a model without a name
        created TEXT NOT NULL,
        questions TEXT NOT NULL,  -- JSON
        settings TEXT NOT NULL DEFAULT '{}',  -- JSON
        last_case INTEGER NOT NULL DEFAULT 0,
        revision INTEGER NOT NULL DEFAULT 0
    )""",
    f"""CREATE TABLE models (
        {_PROJECT}, number INTEGER NOT NULL,
        at TEXT NOT NULL, name TEXT NOT NULL, version TEXT NOT NULL, folder TEXT NOT NULL,
        is_learned INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (project, number)
    ) WITHOUT ROWID""",
    f"""CREATE TABLE images (
        {_PROJECT}, id TEXT NOT NULL, pixel_width_mm REAL, pixel_height_mm REAL,
        PRIMARY KEY (project, id)
    ) WITHOUT ROWID""",
    "CREATE INDEX images_id ON images (id)",
    f"""CREATE TABLE names (  -- every name that an image has been added under
        project INTEGER NOT NULL, image TEXT NOT NULL, name TEXT NOT NULL, stem TEXT NOT NULL,
        PRIMARY KEY (project, image, name), {_OF_IMAGE}
    ) WITHOUT ROWID""",
    "CREATE INDEX names_stem ON names (project, stem)",
    f"""CREATE TABLE masks (
        project INTEGER NOT NULL, image TEXT NOT NULL, mask TEXT NOT NULL,
        PRIMARY KEY (project, image, mask), {_OF_IMAGE}
    ) WITHOUT ROWID""",
    "CREATE INDEX masks_mask ON masks (mask)",
    f"""CREATE TABLE cases (
        project INTEGER NOT NULL,
        number INTEGER NOT NULL,
        image TEXT NOT NULL,
        box TEXT NOT NULL,  -- JSON; null for the whole image
        origin TEXT NOT NULL,
        name TEXT NOT NULL,
        folded_name TEXT NOT NULL,  -- for searching
        added TEXT NOT NULL,
        group_name TEXT,
        split TEXT,
        reference TEXT,
        model_version TEXT NOT NULL,
        confidence REAL NOT NULL,
        unusual INTEGER NOT NULL,
        labels TEXT NOT NULL,  -- JSON: [value, source, probability] by question
        columns TEXT NOT NULL,  -- JSON
        PRIMARY KEY (project, number), UNIQUE (project, image, box), {_OF_IMAGE}
    )""",
    "CREATE INDEX cases_name ON cases (project, number, folded_name)",
    f"""CREATE TABLE marks (  -- so that no filter by status, class or group scans the cases
        {_CASE}, kind TEXT NOT NULL, name TEXT NOT NULL, confidence REAL NOT NULL,
        PRIMARY KEY (project, case_number, kind, name), {_OF_CASE}
    ) WITHOUT ROWID""",
    "CREATE INDEX marks_as_added ON marks (project, kind, name, case_number)",
    "CREATE INDEX marks_by_doubt ON marks (project, kind, name, confidence, case_number)",
    f"""CREATE TABLE counts (
        {_PROJECT}, kind TEXT NOT NULL, name TEXT NOT NULL, n INTEGER NOT NULL,
        PRIMARY KEY (project, kind, name)
    ) WITHOUT ROWID""",
    """CREATE TRIGGER count_in AFTER INSERT ON marks BEGIN
        INSERT INTO counts (project, kind, name, n) VALUES (NEW.project, NEW.kind, NEW.name, 1)
            ON CONFLICT DO UPDATE SET n = n + 1;
    END""",
    """CREATE TRIGGER count_out AFTER DELETE ON marks BEGIN
        UPDATE counts SET n = n - 1
            WHERE project = OLD.project AND kind = OLD.kind AND name = OLD.name;
        DELETE FROM counts
            WHERE project = OLD.project AND kind = OLD.kind AND name = OLD.name AND n = 0;
    END""",
    f"""CREATE TABLE features (
        {_CASE}, box TEXT NOT NULL, key TEXT NOT NULL,
        vector BLOB NOT NULL,  -- little-endian float32
        PRIMARY KEY (project, case_number, box), {_OF_CASE}
    )""",
    f"""CREATE TABLE reviews (
        {_CASE}, {_READER},
        at TEXT NOT NULL,
        flagged INTEGER NOT NULL,
        skipped INTEGER NOT NULL,
        crop TEXT NOT NULL,  -- JSON
        note TEXT NOT NULL,
        model_version TEXT NOT NULL,
        acceptance TEXT,  -- JSON, with the values
        inferred TEXT NOT NULL,  -- JSON
        PRIMARY KEY (project, case_number, reviewer, reading), {_OF_CASE}
    )""",
    "CREATE INDEX reviews_reviewer ON reviews (project, reviewer)",
    f"""CREATE TABLE answers (
        {_CASE}, {_READER},
        question TEXT NOT NULL,
        value TEXT,  -- null is "can't tell"
        at TEXT NOT NULL,
        seconds REAL,
        saw_model INTEGER,
        reason TEXT NOT NULL,
        chance REAL,
        model_version TEXT NOT NULL,
        predicted TEXT,
        predicted_probability REAL,
        earlier TEXT,
        PRIMARY KEY (project, case_number, reviewer, reading, question), {_OF_CASE}
    ) WITHOUT ROWID""",
    f"""CREATE INDEX answers_alike ON answers (  -- so that the statistics need not sort them
        project, question, value, reviewer, reading, {SAW_MODEL}, saw_model, model_version
    ) WHERE reading <= 2""",
    f"""CREATE TABLE steps (  -- what undo and redo walk along
        {_CASE}, {_READER}, number INTEGER NOT NULL,
        undone INTEGER NOT NULL, what TEXT NOT NULL, key TEXT NOT NULL, change TEXT NOT NULL,
        PRIMARY KEY (project, case_number, reviewer, reading, number), {_OF_CASE}
    )""",
    f"""CREATE TABLE log (
        {_CASE}, number INTEGER NOT NULL, {_READER},
        at TEXT NOT NULL,
        action TEXT NOT NULL,
        concept TEXT,
        value TEXT,
        model_version TEXT NOT NULL,
        predicted TEXT,
        predicted_probability REAL,
        key TEXT,
        change TEXT,  -- JSON; null for an entry of format 1
        PRIMARY KEY (project, case_number, number), {_OF_CASE}
    )""",
    """CREATE TRIGGER log_no_update BEFORE UPDATE ON log
        BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END""",
    """CREATE TRIGGER log_no_delete BEFORE DELETE ON log
        WHEN EXISTS (SELECT 1 FROM cases WHERE project = OLD.project AND number = OLD.case_number)
        BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END""",
    f"""CREATE TABLE receipts (  -- so that an action that is sent twice counts once
        {_PROJECT}, key TEXT NOT NULL, result TEXT NOT NULL, PRIMARY KEY (project, key)
    ) WITHOUT ROWID""",
    f"""CREATE TABLE asks (  -- a question that has been put to somebody, until it is answered
        {_CASE}, question TEXT NOT NULL,
        reviewer TEXT NOT NULL, reason TEXT NOT NULL, until TEXT NOT NULL, place INTEGER NOT NULL,
        chance REAL, model_version TEXT NOT NULL, predicted TEXT, predicted_probability REAL,
        PRIMARY KEY (project, case_number, question), {_OF_CASE}
    ) WITHOUT ROWID""",
    f"""CREATE TABLE examples (  -- pictures that show reviewers what a value looks like
        {_PROJECT}, number INTEGER NOT NULL,
        question TEXT NOT NULL, value TEXT NOT NULL, picture BLOB NOT NULL,
        PRIMARY KEY (project, number)
    )""",
    f"""CREATE TABLE estimates (  -- the share of labels that was right after so many answers
        {_PROJECT}, answers INTEGER NOT NULL,
        estimate REAL NOT NULL, low REAL NOT NULL, high REAL NOT NULL,
        PRIMARY KEY (project, answers)
    ) WITHOUT ROWID""",
    f"""CREATE TABLE assignments (  -- a case that a reader is to read, and its place in their order
        {_CASE}, {_READER}, position INTEGER NOT NULL, seconds REAL, finished TEXT,
        PRIMARY KEY (project, case_number, reviewer, reading), {_OF_CASE}
    ) WITHOUT ROWID""",
    "CREATE INDEX assignments_order ON assignments (project, reviewer, reading, position)",
    f"""CREATE TABLE adjudications (  -- a dispute's settlement; the latest counts
        {_CASE}, question TEXT NOT NULL, at TEXT NOT NULL,
        adjudicator TEXT NOT NULL, value TEXT, note TEXT NOT NULL,
        PRIMARY KEY (project, case_number, question, at), {_OF_CASE}
    ) WITHOUT ROWID""",
)


def create_tables(connection: sqlite3.Connection) -> None:
    for statement in _STATEMENTS:
        connection.execute(statement)
    connection.execute(f"PRAGMA user_version = {FORMAT}")
