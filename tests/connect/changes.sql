-- What capture.py records. A line `-- NAME: TABLE, RECORDS` begins a change, and has a letter for each
-- record that follows from it: Debezium's `op`, or `-` for a tombstone. All above the first is done
-- before the connector starts.

-- PostgreSQL moves values out of a row (TOAST) once that is over 2 kB, until it is down to
-- toast_tuple_target. `padding`, which Debezium is told to leave out, so gets short values moved.
CREATE TABLE tickets (
    id          bigint PRIMARY KEY,
    body        text NOT NULL,
    order_total numeric(10, 2),
    opened_at   timestamptz NOT NULL,
    assignee    text,
    padding     text
) WITH (toast_tuple_target = 128);
ALTER TABLE tickets ALTER body SET STORAGE EXTERNAL;  -- not compressed
CREATE TABLE tickets_full (LIKE tickets INCLUDING ALL) WITH (toast_tuple_target = 128);
ALTER TABLE tickets_full REPLICA IDENTITY FULL;

CREATE TYPE mood AS ENUM ('calm', 'angry');
CREATE TABLE kinds (
    id             int PRIMARY KEY,
    touches        smallint,
    a_numeric      numeric(10, 2),
    a_free_numeric numeric,
    a_date         date,
    a_time         time,
    a_time_3       time(3),
    a_timestamp    timestamp,
    a_timestamp_3  timestamp(3),
    a_timestamptz  timestamptz,
    an_interval    interval,
    a_uuid         uuid,
    a_real         real,
    a_double       double precision,
    a_bigint       bigint,
    a_boolean      boolean,
    an_enum        mood,
    a_text         text,
    a_jsonb        jsonb,
    a_bytea        bytea,
    texts          text[],
    ints           int[],
    bigints        bigint[],
    uuids          uuid[],
    padding        text
) WITH (toast_tuple_target = 128);
ALTER TABLE kinds
    ALTER a_text SET STORAGE EXTERNAL, ALTER a_jsonb SET STORAGE EXTERNAL,
    ALTER a_bytea SET STORAGE EXTERNAL, ALTER texts SET STORAGE EXTERNAL,
    ALTER ints SET STORAGE EXTERNAL, ALTER bigints SET STORAGE EXTERNAL,
    ALTER uuids SET STORAGE EXTERNAL;

INSERT INTO tickets VALUES (1, 'I was charged twice.', 12.50, '2025-03-04 05:06:07.123456Z');
INSERT INTO tickets_full SELECT * FROM tickets;

-- default/snapshot: tickets, r
-- default/insert: tickets, c
INSERT INTO tickets VALUES (2, 'Where is my parcel?', -0.05, '2025-03-05 10:00:00+02');
-- default/edit: tickets, u
UPDATE tickets SET body = 'Mein Paket ist beschädigt.' WHERE id = 2;
-- default/touch: tickets, u
UPDATE tickets SET assignee = 'kim' WHERE id = 2;
-- default/change_key: tickets, d-c
UPDATE tickets SET id = 20 WHERE id = 2;
-- default/delete: tickets, d-
DELETE FROM tickets WHERE id = 20;
-- default/insert_toasted: tickets, c
INSERT INTO tickets
VALUES (3, repeat('It crashes. ', 10), NULL, '2025-03-06 00:00:00Z', NULL, repeat('x', 3000));
-- default/touch_toasted: tickets, u
UPDATE tickets SET assignee = 'kim' WHERE id = 3;
-- default/edit_toasted: tickets, u
UPDATE tickets SET body = repeat('It crashes again. ', 7), padding = repeat('y', 3000) WHERE id = 3;
-- default/change_key_toasted: tickets, d-c
UPDATE tickets SET id = 30 WHERE id = 3;
-- default/delete_toasted: tickets, d-
DELETE FROM tickets WHERE id = 30;
-- default/truncate: tickets, t
TRUNCATE tickets;

-- full/snapshot: tickets_full, r
-- full/insert: tickets_full, c
INSERT INTO tickets_full VALUES (2, 'Where is my parcel?', -0.05, '2025-03-05 10:00:00+02');
-- full/edit: tickets_full, u
UPDATE tickets_full SET body = 'Mein Paket ist beschädigt.' WHERE id = 2;
-- full/touch: tickets_full, u
UPDATE tickets_full SET assignee = 'kim' WHERE id = 2;
-- full/change_key: tickets_full, d-c
UPDATE tickets_full SET id = 20 WHERE id = 2;
-- full/delete: tickets_full, d-
DELETE FROM tickets_full WHERE id = 20;
-- full/insert_toasted: tickets_full, c
INSERT INTO tickets_full
VALUES (3, repeat('It crashes. ', 10), NULL, '2025-03-06 00:00:00Z', NULL, repeat('x', 3000));
-- full/touch_toasted: tickets_full, u
UPDATE tickets_full SET assignee = 'kim' WHERE id = 3;
-- full/edit_toasted: tickets_full, u
UPDATE tickets_full SET body = repeat('It crashes again. ', 7), padding = repeat('y', 3000) WHERE id = 3;
-- full/change_key_toasted: tickets_full, d-c
UPDATE tickets_full SET id = 30 WHERE id = 3;
-- full/delete_toasted: tickets_full, d-
DELETE FROM tickets_full WHERE id = 30;
-- full/truncate: tickets_full, t
TRUNCATE tickets_full;

-- kinds/insert: kinds, c
INSERT INTO kinds VALUES (
    1, 0, 1234.50, 3.14159, '2025-03-04', '05:06:07.123456', '05:06:07.123',
    '2025-03-04 05:06:07.123456', '2025-03-04 05:06:07.123', '2025-03-04 05:06:07.123456+02',
    '1 day 02:03:04.5', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 0.1, 0.1, 9007199254740993, true,
    'angry', 'A text that is long enough to be moved.', '{"tags": ["a", "b"], "count": 2}',
    decode(repeat('00ff', 16), 'hex'), '{one,two,NULL}', '{1,2,3}', '{1,9007199254740993}',
    '{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11,b0eebc99-9c0b-4ef8-bb6d-6bb9bd380a12}', repeat('x', 3000)
);
-- kinds/touch_toasted: kinds, u
UPDATE kinds SET touches = 1 WHERE id = 1;
-- kinds/touch_toasted_full: kinds, u
ALTER TABLE kinds REPLICA IDENTITY FULL;
UPDATE kinds SET touches = 2 WHERE id = 1;
-- kinds/nulls: kinds, c
INSERT INTO kinds (id) VALUES (2);
-- kinds/infinity: kinds, c
INSERT INTO kinds (id, a_date, a_time, a_timestamp, a_timestamp_3, a_timestamptz, a_real, a_double)
VALUES (3, 'infinity', '24:00', 'infinity', 'infinity', 'infinity', 'infinity', 'NaN');
-- kinds/minus_infinity: kinds, c
INSERT INTO kinds (id, a_date, a_timestamp, a_timestamp_3, a_timestamptz, a_real, a_free_numeric)
VALUES (4, '-infinity', '-infinity', '-infinity', '-infinity', '-infinity', 'NaN');
