def tune():
    raise NotImplementedError
