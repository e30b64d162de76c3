"""The page of `pydn label`, and the requests through which it works on a session."""
