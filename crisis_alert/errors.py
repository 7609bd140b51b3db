"""The exception family whose messages are safe to show."""


class CrisisAlertError(Exception):
    """A fault that a user can mend. Its message is one line that names the cause and holds no patient text."""


def describe(error: BaseException) -> str:
    """Name an error for a log or an alarm. Other libraries' messages may quote patient text, so are left out."""
    if isinstance(error, CrisisAlertError):
        return str(error)
    fault = _certificate_fault(error)
    return f"TLS certificate refused: {fault}" if fault else type(error).__name__


def _certificate_fault(error: BaseException | None) -> str:
    """OpenSSL's reason, less the host's name that may follow its comma."""
    for _ in range(5):  # HTTP clients wrap it a few times. A chain of causes may loop.
        if reason := getattr(error, "verify_message", None):
            return str(reason).partition(",")[0]
        error = error and (error.__cause__ or error.__context__)
    return ""


class NotFoundError(CrisisAlertError):
    """There is no such row."""


class ConflictError(CrisisAlertError):
    """The act does not fit the current state, so nothing changed. The message tells the person why."""
