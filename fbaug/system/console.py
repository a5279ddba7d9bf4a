"""How entry points talk to the user."""

import errno
import logging


def show_messages() -> None:
    """Print this project's messages and other libraries' warnings, plainly, on standard error."""
    logging.basicConfig(format="%(message)s", level=logging.WARNING, force=True)
    for package in ("fbaug", "adacontrast", "reid"):
        logging.getLogger(package).setLevel(logging.INFO)


def explain(error: Exception) -> str:
    """A `UserError` or an `OSError` in a line or two."""
    if not isinstance(error, OSError) or not error.strerror:
        return f"Error: {error}"
    advice = ". Free some space; the same command then resumes" if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
    return f"Error: {error.strerror}" + (f": {error.filename}" if error.filename else "") + advice
