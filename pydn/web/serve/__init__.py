"""A model behind HTTP: `app` has the addresses, `intake` takes the uploads, and `answers` makes the JSON."""
