"""How each measured figure is shown, in the terminal and on the page."""

from typing import Any, NamedTuple


class Column(NamedTuple):
    heading: str
    form: str
    meaning: str

    def show(self, figure: float | None) -> str:
        return "-" if figure is None else self.form.format(figure)


_COLUMNS = {
    "accuracy": Column("Right", "{:.2%}", "instances solved"),
    "results": Column("Results", "{:.2%}", "examples read with the right result"),
    "whole": Column("Whole", "{:.2%}", "examples with every symbol right"),
    "symbols": Column("Symbols", "{:.2%}", "images read right"),
    "digits": Column("Digits", "{:.2%}", "the same without the signs"),
    "changed": Column("Changed", "{:.2%}", "symbols repaired"),
    "ratio": Column("Ratio", "{:.4f}", "mean size over the optimum, an invalid set counting 0"),
    "valid": Column("Valid", "{:.1%}", "sets that break no rule"),
    "largest": Column("Best", "{:.1%}", "sets of the optimum's size"),
    "flagged": Column("Flags", "{:.1%}", "of all positions"),
    "flagged_of_wrong": Column("If bad", "{:.1%}", "flags, of the blanks where the network fails"),
    "recall": Column("Recall", "{:.2%}", "the network's errors flagged"),
    "precision": Column("Prec.", "{:.1%}", "flags that were errors"),
    "solver_calls": Column("Calls", "{:.2f}", "to the solver, per instance"),
    "propagations": Column("Prop", "{:.2f}", "those of the calls that propagation settled"),
    "network_seconds": Column("Net", "{:.1f}s", "time in the network"),
    "solver_seconds": Column("Solv.", "{:.1f}s", "time in the solver"),
    "seconds": Column("Time", "{:.1f}s", "in all"),
}


def columns_of(row: dict[str, Any]) -> dict[str, Column]:
    return {name: column for name, column in _COLUMNS.items() if name in row}
