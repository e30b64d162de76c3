"""`pydn rnn`."""
