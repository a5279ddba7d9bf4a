"""The subcommands of `fbaug`. Each module has a `run` that takes the options in `fbaug.cli`."""
