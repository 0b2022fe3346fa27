"""Acting on a module once the program has imported it, without importing it ourselves."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.abc import Loader


class ImportWatcher:
    """Calls ``actions[name](module)`` for each of those modules that is imported, now or until it is closed."""

    def __init__(self, actions: Mapping[str, Callable[[ModuleType], None]]) -> None:
        self._actions = actions
        sys.meta_path.insert(0, self)
        for name in actions:
            if module := sys.modules.get(name):
                self.act_on(name, module)

    def close(self) -> None:
        self._actions = {}
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]

    def act_on(self, name: str, module: ModuleType) -> None:
        if action := self._actions.get(name):
            action(module)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """What the later finders find, with a loader that reports back."""
        if name not in self._actions:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target)
            if spec is not None:
                if spec.loader is not None:
                    spec.loader = _ReportingLoader(spec, spec.loader, self)  # type: ignore[assignment]
                return spec
        return None


class _ReportingLoader:
    """Stands in for a module's loader until the module has run."""

    def __init__(self, spec: ModuleSpec, loader: Loader, watcher: ImportWatcher) -> None:
        self._spec, self._loader, self._watcher = spec, loader, watcher

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        self._watcher.act_on(self._spec.name, module)
