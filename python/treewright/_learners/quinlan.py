def c45():
    raise NotImplementedError


def id3():
    raise NotImplementedError
