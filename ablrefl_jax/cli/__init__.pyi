from .main import exit_code_of as exit_code_of
from .startup import cache_compilations as cache_compilations
