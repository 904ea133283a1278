"""The stages of a title, as plain functions: scan, segment, assemble, publish."""
