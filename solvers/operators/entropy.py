"""How far an entanglement entropy can move when the state turns by a small angle."""

import math
import sys


def entropy_error(angle: float, cut: int, weights: float = math.inf) -> float:
    """The bound of Fannes and Audenaert, with the weights' rounding added to the angle.

    The `cut` sites have at most so many `weights` that are not zero.
    """
    distance = angle + sys.float_info.epsilon * 4 * math.sqrt(min(2**cut, weights))
    return distance * (cut * math.log(2) + 1 - math.log(distance))


def entropy_angle(error: float, cut: int) -> float:
    """An angle that keeps `entropy_error` below `error`, as far as rounding allows."""
    return error / (cut * math.log(2) + 6 - math.log(error))
