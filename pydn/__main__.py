"""`python -m pydn`."""

from pydn.cli.main import main

main()
