"""Reading and writing tables, and the recipe that turns one into numeric rows."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

RECORDS = {
    "CategoryStep": "steps",
    "ColumnType": "schema",
    "Guess": "findings",
    "NumberStep": "steps",
    "Recipe": "recipe",
    "Schema": "schema",
    "TextStep": "steps",
}
