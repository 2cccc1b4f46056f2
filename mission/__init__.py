"""A mission: its store, contacts, coverage and exports."""
