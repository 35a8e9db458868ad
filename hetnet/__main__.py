"""`python -m hetnet`."""

from hetnet.cli.main import main

main()
