"""What users do with a network, as plain functions that return values."""
