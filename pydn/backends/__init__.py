"""Where the arithmetic happens: one reference backend, and tuned ones that override what is hot."""
