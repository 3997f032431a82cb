"""The record for other tools: a table for a spreadsheet, and logs for an OTLP collector."""
