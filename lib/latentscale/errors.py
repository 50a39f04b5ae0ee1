"""The errors that input can cause."""


class LatentScaleError(Exception):
    """Base of every error that a user's data, formula, options or files can cause."""


class DataError(LatentScaleError):
    """A file or a column cannot be used as it stands."""


class EmptyCellError(DataError):
    """A prediction is asked for a combination of levels that no fitted row has."""


class ModelError(LatentScaleError):
    """The formula or the options describe a model that cannot be fitted or used that way."""


class LimitError(LatentScaleError):
    """The input is past one of the limits in `latentscale.limits`."""


class ConvergenceError(LatentScaleError):
    """The optimiser found no maximum."""


class SeparationError(ConvergenceError):
    """The outcome is perfectly predicted, so that some estimate is infinite."""


class StudyError(LatentScaleError):
    """A params file, a result store or a run of a study is at fault."""


class ParameterError(StudyError):
    """A value in a condition notebook's parameters cell cannot be used."""

    def _render_traceback_(self) -> list[str]:
        """A notebook shows just the message."""
        return [str(self)]
