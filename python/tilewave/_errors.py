"""A class for each way in which a call can fail. The message is the one that the command line prints."""


class Error(Exception):
    """Anything that Tilewave refuses, or fails at."""


class ResourceError(Error, RuntimeError):
    """The disk, memory, compiler or device failed."""


class InputError(Error, ValueError):
    """A mistake in a model, an argument or a file."""


class UnknownNameError(InputError, KeyError):
    """The model has no such field."""

    def __str__(self) -> str:
        return str(self.args[0])


class DivergedError(Error, ArithmeticError):
    """A value stopped being finite, or a solve gave up."""


class ExpectationError(Error, AssertionError):
    """An `expect` failed."""


class TilewaveWarning(UserWarning):
    """What the command line would print as a warning."""


BY_STATUS = {1: ResourceError, 2: InputError, 3: DivergedError, 4: ExpectationError}
