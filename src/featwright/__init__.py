"""Feature engineering for tables: leak-free, explained features, a model and a score that comes true."""

# Names are imported on first use, so that `import featwright` and `featwright --help` are instant.
import importlib as _importlib

from featwright.version import __version__ as __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from featwright.api import *  # noqa: F403
else:

    def __getattr__(name):
        if not name.startswith("__") or name == "__all__":
            api = _importlib.import_module("featwright.api")
            globals().update({public: getattr(api, public) for public in api.__all__}, __all__=api.__all__)
        if name in globals():
            return globals()[name]
        raise AttributeError(f"module 'featwright' has no attribute {name!r}")

    def __dir__():
        return __getattr__("__all__")
