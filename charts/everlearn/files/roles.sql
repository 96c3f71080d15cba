-- Run by the superuser each time the database starts, so it must do no harm the second time.
\getenv superuser POSTGRES_PASSWORD
\getenv owner EVERLEARN_PASSWORD
\getenv airflow AIRFLOW_PASSWORD
\getenv reader READER_PASSWORD
\getenv timeout READER_TIMEOUT
-- A statement that fails would be logged with its password.
SET log_min_error_statement = panic;

SELECT format('CREATE ROLE %I LOGIN', name) FROM unnest(ARRAY['everlearn', 'airflow', 'everlearn_reader']) AS name
WHERE name NOT IN (SELECT rolname FROM pg_roles) \gexec
ALTER ROLE postgres PASSWORD :'superuser';
ALTER ROLE everlearn PASSWORD :'owner';
ALTER ROLE airflow PASSWORD :'airflow';
ALTER ROLE everlearn_reader PASSWORD :'reader' CONNECTION LIMIT 20;
ALTER ROLE everlearn_reader SET default_transaction_read_only = on;
ALTER ROLE everlearn_reader SET jit = off;  -- compiling costs more than it saves in the dashboards' queries
ALTER ROLE everlearn_reader SET statement_timeout = :'timeout';

SELECT format('CREATE DATABASE %I OWNER %1$I TEMPLATE template0', name) FROM unnest(ARRAY['everlearn', 'airflow']) AS name
WHERE name NOT IN (SELECT datname FROM pg_database) \gexec
REVOKE ALL ON DATABASE postgres, template1, everlearn, airflow FROM PUBLIC;
GRANT CONNECT ON DATABASE everlearn TO everlearn_reader;

\connect everlearn
CREATE EXTENSION IF NOT EXISTS timescaledb;
