"""Prompt and judge vision-language models on biodiversity benchmarks.

The names in `__all__` are the public interface, and everything in the subpackages is internal.
__init__.pyi lists them. Each is imported on first use, so no command waits for another's needs.
"""

import lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
