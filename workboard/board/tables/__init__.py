"""The private tables, a module a feature. Only migrations and their drift test load them."""

import importlib
import pkgutil

from sqlalchemy import MetaData

from workboard.board.tables.base import metadata


def all_tables() -> MetaData:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return metadata
