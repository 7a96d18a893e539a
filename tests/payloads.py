"""An engine's own bytes, for tests that compare or damage them."""

import io

import numpy as np

from treewright._saving import envelope


def payload_of(engine):
    pieces = []
    engine.save(pieces.append)
    return b"".join(pieces)


def engine_from(payload, model):
    """Loads a payload as if it were `model`'s."""
    record = model._fitted
    return record.engine_type.load(
        np.frombuffer(payload, np.uint8), envelope.FORMAT_VERSION, record.schema
    )


def sealed(header, payload):
    file = io.BytesIO()
    envelope.pack(header, lambda write: write(bytes(payload)), file)
    return file.getvalue()
