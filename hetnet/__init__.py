"""Label documents from class names, keywords or a few examples, over one heterogeneous graph."""

import warnings

import lazy_loader

__version__ = "0.2.0"

# PyTorch Geometric causes this warning when it is imported, about layers that hetnet doesn't use.
warnings.filterwarnings("ignore", "`torch.jit.script` is not supported", FutureWarning)

# Names are imported on first use: torch takes seconds to load, and `hetnet --help` doesn't need it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
