-- The tables of reserve_stock and approve_document, with something to try them on.

CREATE TABLE stock (
    sku      TEXT PRIMARY KEY,
    quantity INTEGER NOT NULL,
    fence    INTEGER NOT NULL DEFAULT 0  -- of the latest holder that read this row
);

CREATE TABLE reservations (
    order_id TEXT NOT NULL,
    sku      TEXT NOT NULL,
    quantity INTEGER NOT NULL,
    PRIMARY KEY (order_id, sku)          -- a retried order collides with itself
);

CREATE TABLE documents (
    id       TEXT PRIMARY KEY,
    state    TEXT NOT NULL DEFAULT 'pending',
    approver TEXT
);

INSERT INTO stock (sku, quantity) VALUES ('lamp', 10);
INSERT INTO documents (id) VALUES ('budget');
