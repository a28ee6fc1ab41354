"""The library never prints, so logs go nowhere."""

NOTSET, DEBUG, INFO, WARNING, ERROR, CRITICAL = range(0, 60, 10)

basicConfig = critical = debug = error = exception = info = log = warning = print


class Logger:
    def isEnabledFor(self, level):
        return False

    def __getattr__(self, name):
        return print


def getLogger(name=None):
    return Logger()
