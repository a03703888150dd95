"""Draw a Sudoku answer. Marks carry the meaning and colour only repeats it, so pipes lose none."""

import math

from rich.text import Text

from ablrefl_jax.formats.sudoku.boxes import BOX_OF
from ablrefl_jax.formats.sudoku.reading import cell_name
from ablrefl_jax.tasks.answer import Answer

_LOOKS = {
    "given": ("[{}]", "bold"),
    "corrected": ("<{}>", "bold magenta"),
    "kept": (" {} ", "cyan"),
    "flagged": (" {}?", "yellow"),
    "repaired": (" {}!", "bold red"),
    "clashing": (">{}<", "bold red"),
    "blank": (" {} ", "dim"),
}
_MEANINGS = {
    "given": "given",
    "corrected": "reading corrected",
    "kept": "network's, kept",
    "flagged": "flagged",
    "repaired": "repaired",
    "clashing": "clashing given",
}


def draw_board(number: int, answer: Answer) -> Text:
    side = math.isqrt(len(answer.intuition))
    symbols = [answer.spell(digit) or "." for digit in range(side + 1)]
    (box_rows, box_columns), width = BOX_OF[side], len(symbols[-1])
    cells = [_cell(answer, position) for position in range(side * side)]
    border = "+" + "+".join(["-" * (box_columns * (width + 2) + 2)] * (side // box_columns)) + "+\n"

    text = Text(f"Board {number}: {_headline(answer, [look for look, _ in cells], side)}\n")
    for row in range(side):
        text.append(border if row % box_rows == 0 else "")
        for column in range(side):
            look, digit = cells[row * side + column]
            template, style = _LOOKS[look]
            text.append("" if column % box_columns else " | " if column else "| ")
            text.append(template.format(symbols[digit].rjust(width)), style)
        text.append(" |\n")
    text.append(border)
    for look, meaning in _MEANINGS.items():
        if any(look == used for used, _ in cells):
            template, style = _LOOKS[look]
            text.append(template.format("n").strip(), style).append(f" {meaning}   ")
    text.rstrip()
    for position in answer.corrected or []:
        first, last = (x[position] or "a blank" for x in (answer.givens, answer.reading or []))
        text.append(f"\n{cell_name(position, side)} looked like {first}, and is read as {last}.")
    if answer.unique is False:
        text.append("\nAs read, the puzzle has several solutions: check that no given is missing.")
    return text.append("\n")


def _cell(answer: Answer, position: int) -> tuple[str, int]:
    """How a cell looks, and its digit or 0."""
    given, proposed = answer.givens[position], answer.intuition[position]
    if answer.conflict:
        clashing = position in answer.conflict.positions
        return "clashing" if clashing else "given" if given else "blank", given
    if answer.solution and position in (answer.corrected or []):
        return "corrected", answer.solution[position]
    if given and position not in answer.flagged:
        return "given", given
    if answer.solution and answer.solution[position] != proposed:
        return "repaired", answer.solution[position]
    return "flagged" if position in answer.flagged else "kept", proposed


def _headline(answer: Answer, looks: list[str], side: int) -> str:
    if answer.conflict:
        cells = ", ".join(cell_name(position, side) for position in answer.conflict.positions)
        return f"infeasible. The givens {cells} clash under {', '.join(answer.conflict.rules)}."
    if answer.solution is None and answer.reading:
        return "unknown. Nothing near this reading was solved; the rest is NOT a solution."
    if answer.solution is None:
        return "unknown. This is the network's proposal, which is NOT a solution."
    if not answer.solver_calls:
        return "solved by the network alone."
    calls = (
        f"{len(answer.corrected or [])} corrected, " * bool(answer.corrected)
        + answer.calls_in_words
    )
    return f"solved. {len(answer.flagged)} flagged, {looks.count('repaired')} repaired, {calls}."
