from .examples import Examples as Examples
from .examples import abducer_for as abducer_for
from .examples import compose as compose
from .perception import classifier_for as classifier_for
from .signs import draw_signs as draw_signs
from .task import teach as teach
