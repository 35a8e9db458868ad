"""Reading tables and labels files, and writing results."""

import lazy_loader

__getattr__ = lazy_loader.attach(__name__, ["datasets"])[0]  # for `hetnet.datasets`
