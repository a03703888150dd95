from .archives import save_arrays as save_arrays
from .config import METHODS as METHODS
from .data import batch_sampler as batch_sampler
from .runs import Run as Run
