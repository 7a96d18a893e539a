def boost():
    raise NotImplementedError
