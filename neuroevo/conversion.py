"""msgspec's checks, in a way that leaves users' classes fit to pickle.

An algorithm that a script or notebook defines goes to the workers by value, with all that its class holds.
"""

import copyreg
import functools
from typing import Any, cast

import msgspec

copyreg.pickle(msgspec.Meta, lambda limits: (functools.partial(msgspec.Meta, **dict(limits.__rich_repr__())), ()))


def converted[Kind](data: Any, kind: type[Kind], **options: Any) -> Kind:
    """`msgspec.convert` to a dataclass."""
    instance = msgspec.convert(data, _stand_in(cast(Any, kind)), **options)
    object.__setattr__(instance, "__class__", kind)
    return instance


@functools.cache
def _stand_in(kind: Any) -> Any:
    """msgspec leaves a cache on the class that it converts to, and that cache cannot be pickled."""
    return type(kind.__name__, (kind,), {"__slots__": ()})
