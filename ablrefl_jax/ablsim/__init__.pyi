from .learner import unused_examples as unused_examples
from .scores import confidence_score as confidence_score
from .scores import mixed_score as mixed_score
from .scores import similarity_score as similarity_score
from .step import WeakBatch as WeakBatch
from .step import make_weak_step as make_weak_step
from .targets import targets_by as targets_by
