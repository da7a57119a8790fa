CREATE TABLE tickets (
    id          bigint PRIMARY KEY,
    body        text NOT NULL,
    order_total numeric(10, 2),
    opened_at   timestamptz NOT NULL DEFAULT now(),
    assignee    text
);

-- Puts the old row into each update. Without it the worker cannot tell whether `body` has changed,
-- so a new assignee would cost a call.
ALTER TABLE tickets REPLICA IDENTITY FULL;

CREATE TABLE triaged_tickets (
    id          bigint PRIMARY KEY,
    label       text NOT NULL,
    urgent      boolean NOT NULL,
    order_total numeric(10, 2),
    opened_at   timestamptz NOT NULL
);
