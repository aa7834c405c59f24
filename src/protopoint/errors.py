"""The one family of exceptions. Each message is a single line that names the file and the cause."""


class ProtopointError(Exception):
    """Anything that the user can put right."""


class FileError(ProtopointError):
    """A cloud can't be read or written."""


class ModelError(ProtopointError):
    """A model file is foreign or damaged, or the model can't do what was asked."""


class DataError(ProtopointError):
    """The points or labels don't suit the job."""


class SettingError(ProtopointError):
    """An option, class file or recipe is wrong."""
