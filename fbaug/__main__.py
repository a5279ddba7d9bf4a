"""`python -m fbaug` is the `fbaug` command."""

from fbaug.cli import main

main()
