"""File formats of tables: CSV, xlsx and Label Studio's JSON, each read into rows of text."""
