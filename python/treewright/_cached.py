"""A cached property that a forked child cannot inherit locked."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property:
        """Before Python 3.12, that of `functools` holds a lock while it works."""

        def __init__(self, compute):
            self.compute = compute
            self.__doc__ = compute.__doc__

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return vars(instance).setdefault(self.compute.__name__, self.compute(instance))


__all__ = ["cached_property"]
