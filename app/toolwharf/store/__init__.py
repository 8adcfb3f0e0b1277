"""What toolwharf keeps, on SQLite or PostgreSQL. The only home of SQLAlchemy."""
