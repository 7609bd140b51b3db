"""A round of the watchdog."""


def watch(clinic, **wait):
    """Let time pass, deliver the alarms, and return what /readyz says."""
    clinic.clock.advance(**wait)
    for _ in range(2):
        clinic.alerter.watch()
        clinic.settle()
    return clinic.http.get("/readyz").json()
