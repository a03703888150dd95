"""Cut the picture of a cropped, upright Sudoku grid into its 81 cells."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from ablrefl_jax.formats.images.glyphs import MIN_CONTRAST, SIDE, Glyphs, as_glyph, in_grey, tidy
from ablrefl_jax.formats.images.pictures import Grey, Ink, ink_of, read_images, strokes_of

_CELL = 56
_MIN_SIDE, _MAX_STRETCH = 108, 1.5
_FAINT = 0.12
_MAX_STRAYS, _MIN_FIT = 4, 0.6
_NO_GRID = "this is not a grid of 9×9 digits; crop it to the grid, and set it upright"

Pixels = Bool[np.ndarray, "height width"]


def read_board_images(path: str) -> Iterator[Glyphs]:
    """Batches of (boards, 81, 28, 28), from a `.npy` array or a picture."""
    return read_images(path, range(81, 82), cut_board, _tidy_boards)


def _tidy_boards(boards: np.ndarray) -> Glyphs:
    """Cells that were cut from a grid have its lines at their edges, and are joined up again."""

    def one(cells: np.ndarray) -> Glyphs:
        mean = cells.mean(0)
        edges = np.array([mean[0].mean(), mean[-1].mean(), mean[:, 0].mean(), mean[:, -1].mean()])
        if abs(edges - np.median(cells[:, ::2, ::2])).max() < MIN_CONTRAST / 2:
            return tidy(cells)
        return cut_board(np.block([list(row) for row in cells.reshape(9, 9, *mean.shape)]))

    return np.stack([one(cells) for cells in in_grey(boards)])


def cut_board(grey: Grey) -> Glyphs:
    """The cells row by row, without any grid lines; an empty one is black."""
    height, width = grey.shape
    if min(height, width) < _MIN_SIDE:
        raise ValueError(f"{width}×{height} pixels are too few for 81 cells")
    if max(height, width) > _MAX_STRETCH * min(height, width):
        raise ValueError(f"at {width}×{height} the picture is far from square; crop it to the grid")
    ink = _upright(ink_of(grey, (9 * _CELL, 9 * _CELL), _CELL // 2))
    across, down = _lines(ink), _lines(ink.T).T
    ink = np.where(across | down, 0, ink)
    ink /= np.maximum(ndimage.maximum_filter(ink, _CELL // 2), 0.45)  # digits may differ in colour

    strokes, boxes = strokes_of(ink)
    sizes, middles = np.ptp(boxes, axis=-1), boxes.mean(-1)
    is_digit = (sizes[:, 0] > _CELL / 7) & (sizes.max(-1) < 1.2 * _CELL)
    if not is_digit.any():
        raise ValueError("the picture shows no digit")
    least = min(0.6 * np.percentile(sizes[is_digit, 0], 75), _CELL / 4)
    is_digit &= sizes[:, 0] > least
    places = np.stack(
        [
            _places(middles[:, 0], is_digit, across.mean(1)),
            _places(middles[:, 1], is_digit, down.mean(0)),
        ],
        -1,
    )
    cells = np.floor(places).astype(int)
    # What is left of a line lies at a cell's edge, and a digit's stray stroke further in.
    inside = ((places >= 0) & (places < 9)).all(-1)
    off_centre = abs(places - cells - 0.5).max(-1)
    strays = np.sum(is_digit & inside & (off_centre > 0.4) & (sizes.min(-1) > _CELL / 6))
    if strays > _MAX_STRAYS or np.sum(sizes.max(-1) >= 1.2 * _CELL) > _MAX_STRAYS:
        raise ValueError(_NO_GRID)
    owners = np.where(inside & (off_centre < 0.4), cells @ (9, 1), -1)

    glyphs = np.zeros((81, SIDE, SIDE), np.uint8)
    for cell in np.unique(owners[owners >= 0]):
        own = np.flatnonzero(owners == cell)
        own = own[sizes[own].max(-1) > sizes[own].max() / 4]  # without specks
        (top, left), (bottom, right) = boxes[own, :, 0].min(0), boxes[own, :, 1].max(0)
        if bottom - top > least:
            window = np.s_[max(top - 2, 0) : bottom + 2, max(left - 2, 0) : right + 2]
            near = ndimage.binary_dilation(np.isin(strokes[window], own + 1), iterations=2)
            glyphs[cell] = as_glyph(ink[window] * near)
    return glyphs


def _upright(ink: Ink) -> Ink:
    """Turned by up to five degrees, if that lines the ink up in rows and columns."""
    rows, columns = np.nonzero(ink > _FAINT)

    def sharpness(degrees: float) -> float:
        slope = np.tan(np.radians(degrees))
        axes = rows - slope * columns, columns + slope * rows
        places = (np.round(axis + len(ink)).astype(int) // 2 for axis in axes)
        return sum(float(np.sum(np.bincount(x, ink[rows, columns]) ** 2)) for x in places)

    best = max(np.arange(-5, 5.1, 0.25), key=sharpness)
    if sharpness(best) < 1.1 * sharpness(0):
        return ink
    return ndimage.rotate(ink, best, reshape=False, order=1)


def _lines(ink: Ink) -> Pixels:
    """The level strokes that are longer than any digit, with their blurred edges."""
    thick = ndimage.maximum_filter1d(ink, 3, axis=0)  # a line may slope a little
    return ndimage.grey_opening(thick, (1, 3 * _CELL // 2 + 1), mode="constant") > _FAINT


def _places(
    middles: Float[np.ndarray, "strokes"],
    is_digit: Bool[np.ndarray, "strokes"],
    lines: Float[np.ndarray, "pixels"],
) -> Float[np.ndarray, "strokes"]:
    """Positions along one axis, in cells from the grid's edge, which may lie off the picture's.

    The grid is the one that best puts digits in the middle of cells and lines between them.
    """
    size = len(lines)
    margins = np.arange(-_CELL // 3, 3 * _CELL // 2, 2)
    starts, ends = (x.reshape(-1, 1) for x in np.meshgrid(margins, size - margins))

    def places(pixels: Float[np.ndarray, "count"]) -> Float[np.ndarray, "grids count"]:
        return 9 * (pixels - starts) / (ends - starts)

    digits = places(middles[is_digit])
    fit = np.where((digits > 0) & (digits < 9), -np.cos(2 * np.pi * digits), -1).mean(-1)
    if lines.any():
        between = places(np.flatnonzero(lines) + 0.5)
        agreement = np.where(abs(between - 4.5) < 4.75, np.cos(2 * np.pi * between), -1)
        fit += agreement @ lines[lines > 0] / lines.sum()
    if fit.max() < _MIN_FIT * (1 + lines.any()):
        raise ValueError(_NO_GRID)
    # Few digits fit many grids. Then the picture's own edges decide.
    fit -= 0.2 * (abs(starts) + abs(size - ends) + abs(starts + ends - size))[:, 0] / size
    return places(middles)[fit.argmax()]
