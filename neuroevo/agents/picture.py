"""A matplotlib figure that goes to a file, a notebook or a window, and that pyplot knows of only for the last."""

import base64
import io
import os
from pathlib import Path
from typing import Any, Self

from matplotlib.figure import Figure

from neuroevo.agents.notebook import Output, notebook_shell
from neuroevo.disk import replacing
from neuroevo.errors import UsageError

_FILE_DPI, _SCREEN_DPI = 150, 96


class Picture(Figure):
    def deliver(self, file: str | os.PathLike[str] | None) -> Self:
        """Write it to the file, if there is one. Else, in a notebook, show it once by the end of the cell."""
        if file is not None:
            self._write(Path(file))
        elif shell := notebook_shell():
            _waiting.append(self)
            shell.events.register("post_execute", _show_waiting)  # IPython ignores a second registration.
        return self

    def _write(self, path: Path) -> None:
        if path.suffix.lower() not in (".png", ".pdf", ".svg"):
            raise UsageError(f"a picture's name must end in .png, .pdf or .svg, not {path.name!r}")
        with replacing(path) as file:
            self.savefig(file, format=path.suffix[1:].lower(), dpi=_FILE_DPI)

    def show(self, warn: bool = True) -> None:
        """Show it now: under the cell, or in one of pyplot's windows."""
        if notebook_shell():
            Output().show(*self._repr_mimebundle_())
        else:
            from matplotlib import pyplot

            pyplot.figure(FigureClass=lambda *_, **__: self)  # type: ignore[arg-type]
            pyplot.show()

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        if self in _waiting:  # As the cell's last value, it must neither come twice nor overtake the others.
            while (earlier := _waiting.pop(0)) is not self:
                earlier.show()
        png = io.BytesIO()
        self.savefig(png, format="png", dpi=2 * _SCREEN_DPI)  # Twice the pixels, for sharp screens.
        data = {"image/png": base64.b64encode(png.getvalue()).decode(), "text/plain": repr(self)}
        return data, {"image/png": {"width": round(self.get_figwidth() * _SCREEN_DPI)}}


_waiting: list[Picture] = []
"""Those that the running cell has made, and that nothing has displayed yet."""


def _show_waiting() -> None:
    while _waiting:
        _waiting.pop(0).show()
