from .bodies import CellBody as CellBody
from .bodies import quick_noise as quick_noise
from .proposal import Params as Params
