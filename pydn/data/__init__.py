"""Labelled images: the data set, its readers and writers, its split and its check."""
