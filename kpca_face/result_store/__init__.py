"""The format of a result directory: its schema, writer, reader, validation and migrations."""
