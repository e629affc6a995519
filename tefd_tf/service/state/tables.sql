-- Format 1. Times named `at`, `stored` or `until` are the server's, in seconds from 1970.
-- Columns marked JSON keep a cell as it was sent.

CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);  -- JSON

CREATE TABLE rows (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    unit TEXT NOT NULL,
    number INTEGER NOT NULL,  -- among the unit's rows, from 1
    run TEXT NOT NULL,  -- JSON
    key TEXT NOT NULL,  -- JSON
    time TEXT NOT NULL,  -- JSON
    seconds REAL,
    starts_run INTEGER NOT NULL,
    stopped INTEGER NOT NULL,
    filler INTEGER NOT NULL,
    readings BLOB NOT NULL,  -- little-endian float32, by sensor
    state TEXT NOT NULL,
    fault TEXT NOT NULL,
    score REAL,
    suspect TEXT NOT NULL,
    stored REAL NOT NULL
);
CREATE UNIQUE INDEX rows_by_number ON rows (unit, number);
CREATE INDEX rows_by_time ON rows (unit, seconds);

CREATE TABLE units (
    unit TEXT PRIMARY KEY,
    outline TEXT NOT NULL,  -- JSON: what any release needs to rebuild it from its rows
    journal_id INTEGER NOT NULL,  -- the last entry that the checkpoint has taken in
    fingerprint TEXT NOT NULL,
    checkpoint BLOB NOT NULL
);

-- Rows as they were sent, until their unit's next checkpoint.
CREATE TABLE journal (id INTEGER PRIMARY KEY, unit TEXT NOT NULL, row TEXT NOT NULL);

CREATE TABLE alarms (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    unit TEXT NOT NULL,
    start TEXT NOT NULL,  -- JSON
    end TEXT,  -- JSON
    ending TEXT,
    first_row INTEGER NOT NULL,
    last_row INTEGER,
    state TEXT NOT NULL,
    sensors TEXT NOT NULL,  -- JSON
    suspect TEXT NOT NULL,  -- JSON
    note TEXT NOT NULL,
    acknowledged INTEGER NOT NULL DEFAULT 0,
    shelved_until REAL,
    verdict TEXT,
    label TEXT  -- the class that the verdict gives its rows, if any
);
CREATE INDEX alarms_by_unit ON alarms (unit, shelved_until);
CREATE UNIQUE INDEX standing_alarms ON alarms (unit) WHERE end IS NULL;
CREATE INDEX open_alarms ON alarms (id) WHERE end IS NULL OR NOT acknowledged;
CREATE INDEX judged_alarms ON alarms (unit) WHERE label IS NOT NULL;

CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at REAL NOT NULL,
    event TEXT NOT NULL,
    alarm INTEGER,
    unit TEXT NOT NULL,
    time TEXT NOT NULL,  -- JSON
    state TEXT NOT NULL,
    sensors TEXT NOT NULL,  -- JSON
    shelved INTEGER NOT NULL,
    note TEXT NOT NULL,
    operator TEXT NOT NULL
);
CREATE INDEX events_by_alarm ON events (alarm, event);
