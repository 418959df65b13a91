"""Labelled images: tables, benchmark layouts, the drawn demo and downloads."""
