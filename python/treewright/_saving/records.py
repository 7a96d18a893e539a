"""A record as bytes, and back."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from treewright import _checks
from treewright._data.schema import Schema
from treewright._fitted.bart import FittedBart
from treewright._fitted.boost import FittedBoosting
from treewright._fitted.forest import FittedForest
from treewright._fitted.record import Fitted
from treewright._fitted.tree import FittedTree
from treewright._saving import envelope, facts
from treewright._saving.files import SMALLER_MODEL
from treewright._saving.header import READERS, Header
from treewright._settings.bart import BartSettings
from treewright._settings.base import Settings
from treewright._settings.boost import BoostSettings
from treewright._settings.cart import CartSettings
from treewright._settings.forest import BaggingSettings, ShardedForestSettings
from treewright._settings.quinlan import C45Settings, Id3Settings
from treewright._settings.single import MemberSettings
from treewright._settings.tree import TreeSettings

# Each learner's settings, and the record that it makes.
LEARNERS: dict[type[Settings], type[Fitted]] = {
    TreeSettings: FittedTree,
    CartSettings: FittedTree,
    C45Settings: FittedTree,
    Id3Settings: FittedTree,
    MemberSettings: FittedTree,
    BaggingSettings: FittedForest,
    ShardedForestSettings: FittedForest,
    BoostSettings: FittedBoosting,
    BartSettings: FittedBart,
}
_BY_NAMES = {(record.family, each.learner): (record, each) for each, record in LEARNERS.items()}


def to_bytes(fitted: Fitted) -> bytes:
    file = io.BytesIO()
    write(fitted, file)
    return file.getvalue()


def write(fitted: Fitted, file: IO[bytes]) -> None:
    header = Header(
        family=fitted.family,
        schema=fitted.schema.saved(),
        learner=fitted.settings.learner,
        settings=fitted.settings.saved(),
        n_rows=fitted.n_rows,
        n_dropped=fitted.n_dropped,
        facts=facts.write(fitted.for_saving()),
    )
    envelope.pack(header.to_json(), fitted.engine.save, file)


def from_bytes(saved: bytes) -> Fitted:
    version, text, payload = envelope.unpack(saved)
    with _or_damaged("its header is not valid"):
        header = READERS[version](text)
        record_type, settings_type = _BY_NAMES[header.family, header.learner]
        schema = Schema.restore(**header.schema)
    # Every family takes more room in memory than in its file.
    _checks.memory(len(payload), "loading the model", SMALLER_MODEL)
    engine = record_type.engine_type.load(payload, version, schema)
    with _or_damaged("its settings are not valid"):
        settings = settings_type.restore(header.settings, schema)
        fields = facts.read(record_type, header.facts)
        fitted = record_type(engine, schema, settings, header.n_rows, header.n_dropped, **fields)
        fitted.check_loaded()
    return fitted


@contextmanager
def _or_damaged(fault: str) -> Iterator[None]:
    """Catches what reading JSON of the wrong shape can raise."""
    try:
        yield
    except (KeyError, OverflowError, TypeError, ValueError) as error:
        raise envelope.damaged(f"{fault} ({error})") from None
