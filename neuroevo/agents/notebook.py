"""Showing things in Jupyter, and in whatever else runs IPython's kernel. IPython itself is never imported here."""

import secrets
import sys
from typing import Any


def notebook_shell() -> Any:
    """IPython's shell if a notebook is running this, and otherwise None."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    return shell if getattr(shell, "kernel", None) is not None else None


class Output:
    """A place under the running cell. Each `show` replaces the last."""

    def __init__(self) -> None:
        self._id, self._is_shown = secrets.token_hex(16), False

    def show(self, data: dict[str, str], metadata: dict[str, Any] | None = None) -> None:
        """`data` has the same thing in each of its MIME types."""
        publisher = notebook_shell().display_pub
        publisher.publish(data, metadata, transient={"display_id": self._id}, update=self._is_shown)
        self._is_shown = True
