"""Draw a board in text. Marks carry the meaning and colour only repeats it, so pipes lose none."""

import math

from rich.text import Text

from ablrefl_jax.formats.sudoku.boxes import BOX_OF

_LOOKS = {
    "given": ("[{}]", "bold", "given"),
    "corrected": ("<{}>", "bold magenta", "reading corrected"),
    "kept": (" {} ", "cyan", "network's, kept"),
    "flagged": (" {}?", "yellow", "flagged"),
    "repaired": (" {}!", "bold red", "repaired"),
    "clashing": (">{}<", "bold red", "clashing given"),
    "blank": (" {} ", "dim", ""),
}


def draw_board(cells: list[tuple[str, str]], width: int) -> Text:
    """From each cell's look and symbol, with a legend."""
    side, text = math.isqrt(len(cells)), Text()
    box_rows, box_columns = BOX_OF[side]
    border = "+" + "+".join(["-" * (box_columns * (width + 2) + 2)] * (side // box_columns)) + "+\n"
    for row in range(side):
        text.append(border if row % box_rows == 0 else "")
        for column in range(side):
            look, symbol = cells[row * side + column]
            template, style, _ = _LOOKS[look]
            text.append("" if column % box_columns else " | " if column else "| ")
            text.append(template.format((symbol or ".").rjust(width)), style)
        text.append(" |\n")
    text.append(border)
    for look, (template, style, meaning) in _LOOKS.items():
        if meaning and any(look == used for used, _ in cells):
            text.append(template.format("n").strip(), style).append(f" {meaning}   ")
    text.rstrip()
    return text
