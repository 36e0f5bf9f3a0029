"""Follows the edits of ktx.yaml, with a new context for each."""

import threading
from collections.abc import Callable
from pathlib import Path

from ktx.config.loading import load_config
from ktx.config.root import CONFIG_FILE
from ktx.config.secrets import Secrets
from ktx.plugins.registry import Registry
from ktx.project.context import Context
from ktx.store.reader import Store

# Longer than a search waits for its index, so that those under way can end.
RETIRING_SECONDS = 180.0


class Contexts:
    """Gives the context for ktx.yaml as it is now."""

    def __init__(self, root: Path, registry: Registry | None = None, *, config_required: bool = True) -> None:
        self.root = root
        self._config_path = root / CONFIG_FILE
        self.registry = registry or Registry()
        self.secrets = Secrets(root)
        self._store = Store(root)
        self._required = config_required
        self._lock = threading.Lock()
        self._stamp: object = None
        # Earlier ones stay open, since a call may still be using them.
        self._all: list[Context] = []
        # Told of each context that takes another's place.
        self.on_change: Callable[[], object] = lambda: None

    def current(self) -> Context:
        try:
            status = self._config_path.stat()
            stamp: object = status.st_mtime_ns, status.st_ctime_ns, status.st_size
        except OSError:
            stamp = "absent"
        with self._lock:
            if stamp != self._stamp:
                file = load_config(self.root, required=self._required)
                if not self._all or file.document != self._all[-1].file.document:
                    if self._all:
                        _retire(self._all[-1])
                    self._all.append(Context(self._store, file, self.registry, self.secrets))
                    self.on_change()
                self._stamp = stamp
            return self._all[-1]

    def close(self) -> None:
        with self._lock:
            closing, self._all, self._stamp = self._all, [], None
        for context in closing:
            context.close()


def _retire(context: Context) -> None:
    timer = threading.Timer(RETIRING_SECONDS, context.drop_caches)
    timer.daemon = True
    timer.start()
