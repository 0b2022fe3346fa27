"""Connections to DuckDB, which parses text and joins files."""

from __future__ import annotations

import functools
import glob
import os

import duckdb

import fastmetrics as fm


def connect(path: str = ":memory:", **settings: str) -> duckdb.DuckDBPyConnection:
    """A database that downloads nothing, and has as many threads as the library."""
    return duckdb.connect(
        path,
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "threads": fm.get_num_threads(),
            **settings,
        },
    )


@functools.cache
def _parsing_database() -> duckdb.DuckDBPyConnection:
    return connect(temp_directory="")


def parsing_cursor() -> duckdb.DuckDBPyConnection:
    """A cursor for reading one file."""
    cursor = _parsing_database().cursor()
    cursor.execute("SET enable_progress_bar = false")
    return cursor


def can_name(path: str) -> bool:
    """Whether DuckDB can be given this path. It takes a backslash for a separator on every system."""
    return path.isprintable() and "\\" not in path.replace(os.sep, "/")


def sql_text(text: str) -> str:
    """A string literal, for the arguments of a table function."""
    return "'" + text.replace("'", "''") + "'"


def sql_path(path: str) -> str:
    """A literal that names one file, and no pattern."""
    return sql_text(glob.escape(path))
