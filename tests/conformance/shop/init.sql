CREATE TABLE orders (number integer PRIMARY KEY);
-- As a large dump does, this outlasts the health check's retries.
SELECT pg_sleep(5);
CREATE TABLE products (name text);
INSERT INTO products VALUES ('egg'), ('feather');
