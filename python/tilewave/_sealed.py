"""Objects on which setting an attribute would silently change nothing."""


class Sealed:
    """Its constructor sets the attributes in `_set_once`. Of other public ones, only properties can be set."""

    _set_once: tuple[str, ...] = ()
    _advice = "make another with the new value"

    def __setattr__(self, name: str, value: object) -> None:
        has_setter = getattr(getattr(type(self), name, None), "fset", None) is not None
        is_first = name in self._set_once and name not in self.__dict__
        if not (name.startswith("_") or has_setter or is_first):
            raise AttributeError(f"'{name}' cannot be set on a {type(self).__name__}: {self._advice}")
        super().__setattr__(name, value)
