def tune_tree():
    raise NotImplementedError
