"""Many files: their neighbours, ids and records, here or on Ray."""
