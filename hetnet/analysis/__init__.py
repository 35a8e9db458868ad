"""Looking at corpora and results."""

import lazy_loader

__getattr__ = lazy_loader.attach(__name__, ["plot"])[0]  # for `hetnet.plot`
