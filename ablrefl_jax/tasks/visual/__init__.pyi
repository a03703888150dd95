from .boards import as_instance as as_instance
from .boards import draw_boards as draw_boards
from .solving import visual_methods as visual_methods
from .task import TRAINING_BOARDS as TRAINING_BOARDS
from .task import held_out_boards as held_out_boards
