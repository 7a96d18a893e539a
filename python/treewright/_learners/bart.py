def bart():
    raise NotImplementedError
