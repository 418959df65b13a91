"""Models: rename, download, import, delete and restore."""

from app.models import cards, importing, kept
from app.shared import widgets
from ecbm_core.model import library

widgets.toolbar("Models")
for name in library.available():
    cards.show(name)
kept.show()
importing.offer()
