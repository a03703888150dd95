from .images.glyphs import as_glyph as as_glyph
from .images.symbol_sets import read_symbols as read_symbols
from .writing import atomic_path as atomic_path
from .writing import write_whole as write_whole
