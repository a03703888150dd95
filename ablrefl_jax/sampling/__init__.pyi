from .extremal import is_extremal as is_extremal
from .resampling import corrected_nelson as corrected_nelson
from .resampling import gibbs as gibbs
