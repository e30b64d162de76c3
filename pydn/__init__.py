"""pydn runs and trains darknet models."""
