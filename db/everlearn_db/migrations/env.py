"""Runs migrations inside the transaction that the store hands over, so that one is applied whole or not at all."""

from alembic import context

from everlearn_db import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True)
context.run_migrations()
