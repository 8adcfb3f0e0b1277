"""Bring a database's schema up to date."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from toolwharf.core.errors import SettingsError

FOLDER = Path(__file__).with_name("migrations")
_ADVISORY_LOCK = 0x746F6F6C77686172


def migrate(connection: Connection) -> None:
    """Instances that start together take turns, so the first migrates and the rest find it done."""
    if connection.dialect.name == "postgresql":
        connection.execute(text("SELECT pg_advisory_xact_lock(:id)"), {"id": _ADVISORY_LOCK})
    known = sorted(path.name.partition("_")[0] for path in FOLDER.glob("versions/*.py"))
    current = None
    if inspect(connection).has_table("alembic_version"):
        current = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if current == known[-1]:
        return
    if current and current not in known:
        raise SettingsError(
            f"The database has schema {current}, and this toolwharf knows up to {known[-1]}. "
            "Upgrade toolwharf, or point TOOLWHARF_DATABASE_URL at another database."
        )
    # Alembic is slow to import, and most starts have no use for it.
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    command.upgrade(settings, "head")
