"""A figure that Jupyter can show although pyplot does not know it, and that journals accept."""

import io
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure


class NotebookFigure(Figure):
    def savefig(self, fname: Any, **options: Any) -> None:
        """Save with TrueType fonts in PDF and PostScript. Journals reject the default, Type 3."""
        # PdfPages writes its fonts when it closes, by the settings that hold then.
        truetype: Any = {"pdf.fonttype": 42, "ps.fonttype": 42}
        with rc_context(None if type(fname).__name__ == "PdfPages" else truetype):
            super().savefig(fname, **options)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=100)
        return buffer.getvalue()
