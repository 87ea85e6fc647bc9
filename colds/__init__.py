"""colds turns a table, and the images or sounds that its cells name, into training batches."""

import lazy_loader

import colds.forks  # noqa: F401 (it must be there to see a fork)

# The public names stand in __init__.pyi; each one's module loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
