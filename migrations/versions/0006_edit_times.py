"""When each text of an edited message was written, which tells a return to earlier words from a replay."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("revisions", sa.Column("written_at", sa.DateTime(timezone=True)))
